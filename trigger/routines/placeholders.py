"""Filling in the placeholders of a routine, whose data may hold more than text."""

import json
import math
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from tickwork.common import json_numbers
from tickwork.common.json_numbers import Spelled
from tickwork.common.placeholders import PLACEHOLDER, Filler, Unfillable, look_up
from trigger.routines.instants import read_instant
from trigger.routines.program import Failure

__all__ = ["PLACEHOLDER", "as_json", "fill", "fill_data", "fill_json"]

# A numeric parameter may be written in ways that JSON forbids: +7, 007, .5 and 5.
_NUMBER = re.compile(r"\+?(-?)(?=\.?[0-9])0*([1-9][0-9]*)?(?:(\.[0-9]+)|\.)?([eE][-+]?[0-9]+)?")


def fill(text: str, variables: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    try:
        return Filler(variables).fill(text, escape)
    except Unfillable as error:
        raise Failure(str(error)) from None


def fill_data(data: Any, variables: Mapping[str, str]) -> Any:
    """As Python values. A number that a float would round stays text."""
    return _fill_data(
        data, variables, lambda text: text if Spelled(text).is_rounded else float(text)
    )


def fill_json(data: Any, variables: Mapping[str, str]) -> str:
    """As JSON text, in which a filled-in number has every digit that it came with."""
    return as_json(_fill_data(data, variables, Spelled))


def as_json(data: Any) -> str:
    return json_numbers.dumps(data, datetime.isoformat, ensure_ascii=False)


def _fill_data(data: Any, variables: Mapping[str, str], read_float: Callable[[str], Any]) -> Any:
    """Fill in every string of JSON data, but not its keys."""
    filler = Filler(variables)

    def filled(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: filled(value) for key, value in item.items()}
        if isinstance(item, list):
            return list(map(filled, item))
        if not isinstance(item, str):
            return item
        whole = PLACEHOLDER.fullmatch(item)
        if not whole or not whole["type"]:
            return filler.fill(item)
        text = look_up(whole["name"], variables)
        try:
            return _from_json(text, read_float) if whole["type"] == "json" else read_instant(text)
        except (ValueError, OverflowError, RecursionError):
            wanted = "JSON" if whole["type"] == "json" else "an ISO 8601 time"
            raise Unfillable(f"The value of {whole['name']} is not {wanted}") from None

    try:
        return filled(data)
    except Unfillable as error:
        raise Failure(str(error)) from None


def _from_json(text: str, read_float: Callable[[str], Any]) -> Any:
    def finite(number: str) -> Any:
        if not math.isfinite(float(number)):
            raise ValueError(number)
        return read_float(number)

    if number := _NUMBER.fullmatch(text):
        sign, whole, fraction, exponent = number.groups("")
        text = sign + (whole or "0") + fraction + exponent
    return json.loads(text, parse_float=finite, parse_constant=finite)
