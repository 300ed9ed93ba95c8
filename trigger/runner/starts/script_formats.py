"""Making an uploaded file runnable, however it was saved, and choosing what runs it."""

import codecs
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from trigger.runner.decoding import wide_encoding

_BLOCK = 256 * 1024
_WIDE_SHEBANGS = {b"#\0!\0": "utf-16-le", b"\0#\0!": "utf-16-be"}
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
        start = file.read(4)
        encoding = wide_encoding(start) or _WIDE_SHEBANGS.get(start)
        file.seek(0)
        # A NUL anywhere means a binary, or an installer with an archive after its script.
        is_text = encoding is not None or not any(b"\0" in block for block in _blocks(file))
        file.seek(0)
        if not is_text:
            shutil.copyfileobj(file, target)
        elif encoding is None:
            target.writelines(_as_unix_text(_blocks(file)))
        else:
            target.writelines(_as_unix_text(_as_utf8(_blocks(file), encoding)))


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
    if len(words) == 2 and words[0] in ("/usr/bin/env", "/bin/env"):
        rest = words[1]
        if rest[0] != "-" and "=" not in rest:
            return rest.split()
    return words


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, _BLOCK), b"")


def _as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    line = 1
    try:
        for text in codecs.iterdecode(blocks, encoding):
            line += text.count("\n")
            yield text.encode()
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding).count("\n")
        raise ValueError(
            f"line {line} is not valid {encoding.upper()}. Save it as UTF-8."
        ) from None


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
