"""Reading JSON that a user has sent."""

import json
import math
from typing import Any

from tickwork.common import json_numbers
from tickwork.common.errors import Invalid

MAX_DIGITS = 100


def read_json(text: str | bytes) -> object:
    try:
        data = json.loads(
            text, parse_int=_int, parse_float=json_numbers.read_float, object_pairs_hook=_object
        )
        _require_unicode(data if isinstance(data, dict) else {"body": data})
    except json.JSONDecodeError as error:
        raise Invalid({"body": f"This is not JSON: {error}."}) from None
    except UnicodeDecodeError:
        raise Invalid({"body": "This is not UTF-8 text."}) from None
    except RecursionError:
        raise Invalid({"body": "This JSON is nested too deeply."}) from None
    return data


def _int(digits: str) -> float:
    # Python would refuse the whole document. As infinity, the number is refused by its field.
    return int(digits) if len(digits) <= MAX_DIGITS else math.inf


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for name, value in members:
        if name in found:
            raise Invalid({name: "This field is given twice."})
        found[name] = value
    return found


def _require_unicode(data: dict[str, Any]) -> None:
    for name, value in data.items():
        try:
            json.dumps([name, value], ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise Invalid({name: "This text holds half of a surrogate pair."}) from None
