"""A script as Unix expects it, however it was saved. An agent includes this module."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from functools import partial
from typing import IO

_BLOCK = 256 * 1024
_WIDE_SHEBANGS = {b"#\0!\0": "utf-16-le", b"\0#\0!": "utf-16-be"}


def wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32, if the data begins with its mark. The standard library has no such call."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):  # One begins with UTF-16's.
        return "utf-32"
    return "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None


def wide_encoding_of_script(head: bytes) -> str | None:
    return wide_encoding(head) or _WIDE_SHEBANGS.get(head[:4])


def runnable(file: IO[bytes]) -> Iterator[bytes]:
    """Text as UTF-8 with LF, and anything else byte for byte. May raise `ValueError`."""
    file.seek(0)
    if encoding := wide_encoding_of_script(file.read(4)):
        return _as_unix_text(_as_utf8(_blocks(file), encoding))
    # A NUL anywhere means a binary, or an installer with an archive after its script.
    is_text = not any(b"\0" in block for block in _blocks(file))
    return _as_unix_text(_blocks(file)) if is_text else _blocks(file)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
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
