"""Numbers that keep their spelling through JSON, where a float would turn 2.10 into 2.1."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

# A JSON number that has a fraction or an exponent.
FLOAT = re.compile(r"-?(0|[1-9][0-9]*)(?=[.eE])(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_LONGEST = 100


class Spelled(float):
    """A float that remembers how it was written."""

    text: str

    def __new__(cls, text: str) -> Spelled:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __reduce__(self) -> tuple[type[Spelled], tuple[str]]:
        return type(self), (self.text,)

    @property
    def is_rounded(self) -> bool:
        """Whether the float is another number than the one that was written."""
        if len(self.text) > _LONGEST or len(self.text.lower().partition("e")[2]) > 5:
            return True
        # C programs print a float with 17 digits: 0.1 as 0.10000000000000001.
        return Decimal(self.text) not in (Decimal(repr(self)), Decimal(f"{self:.17g}"))


def read_float(text: str) -> float:
    """For `parse_float`."""
    return float(text) if spelling(float(text)) == text else Spelled(text)


def spelling(number: float) -> str:
    """As it was written, or else as a person would write it: 0.00001, and not 1e-05."""
    if isinstance(number, Spelled):
        return number.text
    text = json.dumps(number)
    return f"{Decimal(text):f}" if "e-" in text and abs(number) >= 1e-30 else text


def dumps(data: object, default: Callable[[Any], object], *, ensure_ascii: bool = True) -> str:
    """As `json.dumps`, but each number is written in its spelling, and may be a Decimal."""

    def write(item: object) -> str:
        if isinstance(item, Mapping):
            pairs = (f"{write(key(name))}: {write(value)}" for name, value in item.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(item, (list, tuple)):
            return "[" + ", ".join(map(write, item)) + "]"
        if isinstance(item, Decimal):
            return f"{item:f}"
        if isinstance(item, float) and (math.isfinite(item) or isinstance(item, Spelled)):
            return spelling(item)
        return encoder.encode(item)

    def key(name: object) -> str:
        return name if isinstance(name, str) else encoder.encode(name)

    encoder = json.JSONEncoder(default=default, ensure_ascii=ensure_ascii)
    return write(data)
