"""Making an uploaded file runnable, however it was saved, and choosing what runs it."""

import codecs
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

_BLOCK = 256 * 1024
_BYTE_ORDER_MARKS = {  # UTF-32's begins with UTF-16's, so it comes first.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_JAVA = ["java", "-jar"]
_BY_SUFFIX = {
    ".bash": ["bash"],
    ".jar": _JAVA,
    ".js": ["node"],
    ".php": ["php"],
    ".pl": ["perl"],
    ".py": ["python3"],
    ".pyz": ["python3"],
    ".rb": ["ruby"],
}


def copy_runnable(source: Path, target: BinaryIO) -> None:
    """Copy text as Unix expects it, and anything else byte for byte."""
    with source.open("rb") as file:
        encoding = _wide_encoding(file.read(4))
        file.seek(0)
        # A NUL anywhere means a binary, or an installer with an archive after its script.
        is_text = encoding is not None or not any(b"\0" in block for block in _blocks(file))
        file.seek(0)
        if not is_text:
            shutil.copyfileobj(file, target)
        elif encoding is None:
            target.writelines(_as_unix_text(_blocks(file)))
        else:
            text = codecs.iterdecode(_blocks(file), encoding, errors="replace")
            target.writelines(_as_unix_text(block.encode() for block in text))


def default_interpreter(script: Path) -> list[str]:
    """The words that go before a runnable copy. A binary needs none."""
    with script.open("rb") as file:
        head = file.read(4096)
    if words := _shebang(head):
        return words
    if head.startswith(b"\x7fELF"):
        return []
    if words := _BY_SUFFIX.get(script.suffix.lower(), []):
        return words
    if head.startswith(b"PK\x03\x04"):
        return _JAVA
    return [] if b"\0" in head.partition(b"\n")[0] else ["/bin/sh"]


def _shebang(head: bytes) -> list[str]:
    """Read here and not by the kernel, whose error would blame the script for a missing program."""
    line = head.lstrip().partition(b"\n")[0].decode(errors="surrogateescape")
    if not line.startswith("#!"):
        return []
    words = line[2:].strip().split(maxsplit=1)
    match words:
        case ["/usr/bin/env" | "/bin/env", rest] if rest[0] != "-" and "=" not in rest:
            return rest.split()
    return words


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, _BLOCK), b"")


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    return {b"#\0!\0": "utf-16-le", b"\0#\0!": "utf-16-be"}.get(start)


def _as_unix_text(blocks: Iterator[bytes]) -> Iterator[bytes]:
    block = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    line_end = b"\r\n" if b"\n" in block else b"\r"
    for following in blocks:
        if block.endswith(b"\r"):  # Perhaps half of a line end.
            block, following = block[:-1], b"\r" + following
        yield _with_unix_line_ends(block, line_end)
        block = following
    yield _with_unix_line_ends(block.removesuffix(b"\r"), line_end)


def _with_unix_line_ends(block: bytes, line_end: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(line_end, b"\n")
