"""The text of a file that a person has saved. An agent has no library for it."""

import codecs


class NotText(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(f"line {line} is not UTF-8. Save the file as UTF-8.")
        self.line = line


def decode(data: bytes) -> str:
    """UTF-8, or what a byte-order mark names. Raises `NotText`."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding)
        raise NotText(before.count("\n") + 1) from None
