"""A webhook's address, and a line that calls it, for the API and the console alike."""

import json
import shlex
from typing import Any

from django.http import HttpRequest

from tickwork.spec.on import Webhook
from tickwork.spec.params import Declarations, Param, Plain
from webui.http.addresses import own_address

_EXAMPLES: dict[str, Plain] = {"string": "example", "integer": 1, "number": 1, "boolean": True}
_LONGEST_LIST = 10


def url_of(request: HttpRequest, project: str, task: str) -> str:
    return f"{own_address(request)}/hooks/{project}/{task}"


def curl_line(url: str, hook: Webhook, declared: Declarations) -> str:
    """Its body passes the filter and fills the parameters. No secret is ever read back."""
    values = {path: _example(declared[name]) for name, path in hook.params.items()}
    for path, (first, *_) in hook.filter.items():
        values[path] = first.replace("*", "1") if isinstance(first, str) else first
    body: Any = {}
    for path, value in values.items():
        body = _with(body, path.split("."), value)
    proof = f'"Authorization: Bearer ${{{hook.secret}:?set it to the secret}}"'
    data = shlex.join(["-H", "Content-Type: application/json", "-d", json.dumps(body)])
    return f"curl -sS {shlex.quote(url)} -H {proof} {data}"


def _example(param: Param) -> Plain:
    if param.default is not None:
        return param.default
    return param.choices[0] if param.choices else _EXAMPLES[param.type]


def _with(data: Any, path: list[str], value: Plain) -> Any:
    if not path:
        return value
    name, *rest = path
    if name.isascii() and name.isdigit() and int(name) < _LONGEST_LIST and not _is_filled(data):
        items = list(data) if isinstance(data, list) else []
        items += [None] * (int(name) + 1 - len(items))
        items[int(name)] = _with(items[int(name)], rest, value)
        return items
    fields = data if isinstance(data, dict) else {}
    return fields | {name: _with(fields.get(name), rest, value)}


def _is_filled(data: Any) -> bool:
    return isinstance(data, dict) and bool(data)
