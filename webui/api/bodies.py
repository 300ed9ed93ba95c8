"""Reading a JSON body. What its fields may hold is for the models of `tickwork.core` to say."""

from collections.abc import Collection
from typing import Any

from django.http import HttpRequest

from tickwork.common.errors import Invalid
from webui.http.json_text import read_json

MAX_FIELDS = 100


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
