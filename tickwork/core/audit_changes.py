"""What an audit entry keeps of the states before and after a change."""

import json
from collections.abc import Mapping
from datetime import datetime
from os.path import commonprefix
from typing import Any

MAX_FIELDS = 40
MAX_VALUE = 400  # Characters.
_MAX_NAME = 100
_LEAD = 60  # How much of a long value is kept ahead of its first difference.

Fields = dict[str, Any]


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> tuple[Fields, Fields]:
    """The fields that differ, as JSON of a bounded size. A nested one is named `outer.inner`."""
    old, new = _flat(before), _flat(after)
    differing = [name for name in new | old if _as_json(old, name) != _as_json(new, name)]
    kept: tuple[Fields, Fields] = ({}, {})
    for name in differing[:MAX_FIELDS]:
        alike = len(commonprefix([_as_text(side.get(name, "")) for side in (old, new)]))
        for side, fields in zip((old, new), kept, strict=True):
            if name in side:
                fields[_cut(name, 0, _MAX_NAME)] = _shortened(side[name], alike)
    if more := differing[MAX_FIELDS:]:
        kept[bool(new)]["…"] = f"{len(more):,} more"
    return kept


def _flat(fields: Mapping[str, Any], prefix: str = "") -> Fields:
    flat = {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = json.loads(json.dumps(value, default=_spelt))
    return flat


def _spelt(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _as_json(fields: Fields, name: str) -> str:
    """For comparing, since Python holds 1 and True to be equal."""
    return json.dumps(fields[name]) if name in fields else ""


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shortened(value: object, first_difference: int) -> object:
    text = _as_text(value)
    if len(text) <= MAX_VALUE:
        return value
    return _cut(text, max(0, first_difference - _LEAD), MAX_VALUE)


def _cut(text: str, start: int, length: int) -> str:
    end = start + length
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
