"""CSV, written so that a spreadsheet takes no text for anything else."""

import csv
import io
import re
from collections.abc import Iterable

BATCH = 500  # The rows that an export reads at once.

# Text that starts with a letter is left alone, unless it is a truth value or a date like `mar-1`.
_READ_AS_VALUE = re.compile(
    r"(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s.,/-]*\d[\d\s.,/:-]*$",
    re.IGNORECASE,
)


def as_text(text: str) -> str:
    """With an apostrophe before it, if it could pass for a formula, a number or a date."""
    is_plain = (text[:1].isalpha() or text[:1] in ("", "{")) and not _READ_AS_VALUE.match(text)
    return text if is_plain else f"'{text}"


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
