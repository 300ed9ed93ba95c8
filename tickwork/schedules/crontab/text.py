"""From a crontab's bytes to its lines, whichever editor saved it."""

import codecs
import re

from tickwork.schedules.crontab.entries import Note

BOM = "\ufeff"
NOT_UTF8 = (
    "This line is not UTF-8, and was read as Latin-1. The job gets its text in UTF-8, "
    "so check any file name with an accent."
)


def decode(content: bytes, file: str = "") -> tuple[str, list[Note]]:
    """The text, and a warning for each line whose job will get other bytes than cron gave it."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace"), []
    lines, warnings = [], []
    # Line by line, as a file that several people have edited may hold both encodings.
    for number, line in enumerate(content.split(b"\n"), 1):
        try:
            lines.append(line.decode())
        except UnicodeDecodeError:
            lines.append(_as_latin1(line.removeprefix(codecs.BOM_UTF8)))
            if not lines[-1].lstrip().startswith("#"):
                warnings.append(Note(number, NOT_UTF8, file))
    return "\n".join(lines), warnings


def _as_latin1(line: bytes) -> str:
    try:
        return line.decode("cp1252")  # What Windows means by Latin-1.
    except UnicodeDecodeError:
        return line.decode("latin-1")


def lines_of(text: str) -> list[str]:
    # Not `splitlines`, which would also cut a command at a form feed or at U+2028.
    lines = text.split("\n" if "\n" in text.rstrip("\n") else "\r")
    return [re.sub(f"^[{BOM} \t]+", "", line).rstrip("\r\n") for line in lines]
