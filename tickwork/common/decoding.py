"""The text of a file that a person has saved."""

import webencodings


class NotText(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(f"line {line} is not UTF-8. Save the file as UTF-8.")
        self.line = line


def decode(data: bytes) -> str:
    """UTF-8, or what a byte-order mark names. Raises `NotText`."""
    try:
        return webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding)
        raise NotText(before.count("\n") + 1) from None
