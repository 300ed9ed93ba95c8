"""From a crontab's bytes to its lines, whichever editor saved it."""

import re

import webencodings

BOM = "\ufeff"
UNREADABLE = "\N{REPLACEMENT CHARACTER}"


def decode(content: bytes) -> str:
    """UTF-8, or what a byte-order mark names. Bytes that are not text become `UNREADABLE`.

    Comments are the exception. They become descriptions, and old ones are often in Latin-1.
    """
    lines, latin1_lines = (
        re.split(r"(?<=[\r\n])", webencodings.decode(content, encoding, errors="replace")[0])
        for encoding in ("utf-8", "latin1")
    )
    return "".join(
        latin1 if UNREADABLE in line and line.lstrip(" \t").startswith("#") else line
        for line, latin1 in zip(lines, latin1_lines, strict=True)
    )


def lines_of(text: str) -> list[str]:
    # Not `splitlines`, which would also cut a command at a form feed or at U+2028.
    lines = text.split("\n" if "\n" in text.rstrip("\n") else "\r")
    return [re.sub(f"^[{BOM} \t]+", "", line).rstrip("\r\n") for line in lines]
