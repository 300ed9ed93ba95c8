"""The parts of the OpenAPI document that django-ninja cannot read from a route's signature."""

from copy import deepcopy
from http import HTTPStatus
from typing import Any

from pydantic import TypeAdapter

from tickwork.common import names
from webui.http.problems import MEDIA_TYPE, Problem

_REFERENCE = "#/components/schemas/{model}"
_ERRORS = (401, 403, 404, 409, 413, 422, 429, 503)

FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
TEXT = {"text/plain": {"schema": {"type": "string"}}}


def json_body(model: Any, *, required: bool) -> dict[str, Any]:
    """`model` is a pydantic model, or a union of them."""
    content = {
        "application/json": {"schema": TypeAdapter(model).json_schema(ref_template=_REFERENCE)}
    }
    return {"requestBody": {"required": required, "content": content}}


def answers(content: dict[str, Any]) -> dict[str, Any]:
    return {"responses": {200: {"content": content}}}


def add_common_parts(document: dict[str, Any]) -> None:
    """Give every route its errors, and every name in a path its rule."""
    # The bodies' schemas belong to the routes, which the next document is made from too.
    document["paths"] = deepcopy(document["paths"])
    schema = Problem.model_json_schema(ref_template=_REFERENCE)
    document["components"]["schemas"].update(schema.pop("$defs"), Problem=schema)
    content = {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
    problems = {
        code: {"description": HTTPStatus(code).phrase, "content": content} for code in _ERRORS
    }
    for path in document["paths"].values():
        for operation in path.values():
            operation["responses"].update(problems)
            _share_nested_models(operation, document["components"]["schemas"])
            for parameter in operation["parameters"]:
                if parameter["name"] in ("project", "name"):
                    parameter["description"] = names.RULE


def _share_nested_models(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    for body in operation.get("requestBody", {}).get("content", {}).values():
        for name, schema in body["schema"].pop("$defs", {}).items():
            schemas.setdefault(name, schema)
