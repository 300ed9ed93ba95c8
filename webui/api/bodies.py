"""Reading a JSON body. What its fields may hold is for the models of `tickwork.core` to say."""

import json
import math
from collections.abc import Collection
from typing import Any

from django.http import HttpRequest

from tickwork.common import json_numbers
from tickwork.common.errors import Invalid

MAX_FIELDS = 100
MAX_DIGITS = 100


def read_object(request: HttpRequest) -> dict[str, Any]:
    """The body's fields; none if there is no body."""
    data = read_json(request.body.strip() or b"{}")
    if not isinstance(data, dict):
        raise Invalid({"body": "Send a JSON object."})
    if len(data) > MAX_FIELDS:
        raise Invalid({"body": f"Send at most {MAX_FIELDS} fields."})
    return data


def read_replacement(
    request: HttpRequest, shown_only: Collection[str], **path: str
) -> dict[str, Any]:
    """The fields of a PUT, which may be an answer that is sent back.

    Without those that are only shown, and those that repeat the path, which must agree with it.
    """
    data = read_object(request)
    for field, value in path.items():
        if data.pop(field, value) != value:
            raise Invalid({field: f"This is not the {field} in the path. A PUT does not rename."})
    return {field: value for field, value in data.items() if field not in shown_only}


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
