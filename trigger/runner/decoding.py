"""Byte-order marks. The runner uses the standard library alone, which has no call for this."""

from __future__ import annotations

import codecs


def wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32, if the data begins with its mark."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):  # One begins with UTF-16's.
        return "utf-32"
    return "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None
