"""What a run's page shows of an artifact."""

import csv
import io
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import webencodings

from tickwork.common.errors import Damaged
from tickwork.core.db.database import BucketOutage
from tickwork.core.store import blobs
from tickwork.core.store.artifacts import File

TEXT_BYTES = 64 * 1024
LARGEST_EMBEDDED = 32 * 1024 * 1024
ROWS, COLUMNS = 100, 50

# What the browser itself is left to draw.
EMBEDDED = {
    **dict.fromkeys((".html", ".htm"), "text/html"),
    **dict.fromkeys((".jpg", ".jpeg"), "image/jpeg"),
    **{f".{kind}": f"image/{kind}" for kind in ("png", "gif", "webp", "avif")},
    ".svg": "image/svg+xml",
}


def suffix_of(file: File) -> str:
    return PurePosixPath(file.name).suffix.lower()


def of(file: File) -> dict[str, Any]:
    if not file.size:
        return {"why_not": "This file is empty."}
    if media_type := EMBEDDED.get(suffix_of(file)):
        if file.size > LARGEST_EMBEDDED:
            return {"why_not": "This file is too large to show here."}
        return {"kind": "html" if media_type == "text/html" else "image"}
    try:
        start = b"".join(blobs.read(file.blob_id, 0, TEXT_BYTES))
    except BucketOutage:
        return {"why_not": "The bucket that holds this file cannot be reached."}
    except Damaged:
        return {"why_not": "This file is missing from the storage, or damaged."}
    text, is_cut = webencodings.decode(start, "utf-8")[0], file.size > TEXT_BYTES
    if "\0" in text or text.startswith("%PDF-"):
        return {"why_not": "This is not a text file."}
    if suffix_of(file) in (".csv", ".tsv"):
        return _table(text, is_cut)
    return {"kind": "text", "text": text, "is_cut": is_cut}


def _table(text: str, is_cut: bool) -> dict[str, Any]:
    # Spreadsheets write semicolons wherever the decimal mark is a comma.
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    rows = list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), ROWS + 2))
    if (is_cut or len(rows) > ROWS + 1) and len(rows) > 1:
        is_cut, rows = True, rows[:-1]  # The last may be half a row.
    is_cut |= any(len(row) > COLUMNS for row in rows)
    heading, *body = [row[:COLUMNS] for row in rows] or [[]]
    return {"kind": "table", "heading": heading, "rows": body, "is_cut": is_cut}
