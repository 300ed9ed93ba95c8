"""What an audit entry keeps of the states before and after a change."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from os.path import commonprefix
from typing import Any

MAX_FIELDS = 40
MAX_VALUE = 300  # Characters.
MAX_BYTES = 8000  # Of both sides, as they are stored.
MORE = "…"  # The field that counts those which did not fit.
WITHHELD = "(not recorded)"

_MAX_NAME = 200
_LEAD = 60  # How much of a long value is kept ahead of its first difference.
# People do put passwords there, and above all in the crontabs that they import.
_MAY_BE_SECRET = re.compile(r"(^|\.)(env|headers)\.")

Fields = dict[str, Any]


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[Fields, Fields]:
    """The fields that differ, as JSON of a bounded size. A nested one is named `outer.inner`."""
    old, new = _flat(before), _flat(after)
    differing = [name for name in new | old if old.get(name) != new.get(name)]
    kept_old: Fields = {}
    kept_new: Fields = {}
    left_out = len(differing)
    for name in differing[:MAX_FIELDS]:
        was, becomes = _field(name, old, new), _field(name, new, old)
        if len(json.dumps([kept_old | was, kept_new | becomes])) <= MAX_BYTES:
            kept_old |= was
            kept_new |= becomes
            left_out -= 1
    if left_out:
        (kept_new if new else kept_old)[MORE] = f"{left_out:,} more"
    return kept_old, kept_new


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flat(fields: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Each value as JSON, which unlike Python tells 1 from true."""
    flat: dict[str, str] = {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            text = json.dumps(value, default=_spelt, ensure_ascii=False)
            flat[f"{prefix}{name}"] = text.encode(errors="replace").decode()
    return flat


def _spelt(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _field(name: str, side: dict[str, str], other_side: dict[str, str]) -> Fields:
    if name not in side:
        return {}
    value = WITHHELD if _MAY_BE_SECRET.search(name) else json.loads(side[name])
    if len(text := as_text(value)) > MAX_VALUE:
        other = as_text(json.loads(other_side.get(name, '""')))
        alike = commonprefix([text, other])  # noqa: RUF071 (these are no paths)
        value = _cut(text, max(0, len(alike) - _LEAD), MAX_VALUE)
    return {_cut(name, 0, _MAX_NAME): value}


def _cut(text: str, start: int, length: int) -> str:
    end = start + length
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
