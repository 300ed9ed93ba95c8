"""Refusing what a route would ignore. `?dry_run=true` must not be followed by the real thing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from django.http import HttpRequest
from ninja.operation import Operation
from pydantic import Field

from tickwork.common.errors import Invalid
from webui.api import openapi
from webui.api.bodies import read_object

_REPEATABLE = "May be repeated."
# Each limits a change, or says that the body is not the content itself.
_HEADERS_THAT_MATTER = (
    *("If-Match", "If-None-Match", "If-Unmodified-Since"),
    *("Content-Encoding", "Content-Range"),
)


def repeatable(description: str) -> Any:
    """A query parameter whose route reads all of its values."""
    return Field("", description=f"{_REPEATABLE} {description}")


@dataclass(frozen=True)
class Inputs:
    """What one route takes."""

    parameters: Mapping[str, bool]  # For each, whether it may be repeated.
    headers: frozenset[str]
    media_types: frozenset[str]

    @classmethod
    def of(cls, operation: Operation) -> Self:
        body = (operation.openapi_extra or {}).get("requestBody", {})
        return cls(
            {name: text.startswith(_REPEATABLE) for name, text in _declared(operation, "query")},
            frozenset(name for name, _ in _declared(operation, "header")),
            frozenset(body.get("content", ())),
        )

    def refuse_others(self, request: HttpRequest) -> None:
        is_change = request.method != "GET"
        if is_change or self.parameters:
            self._check_parameters(request)
        if is_change:
            self._check_headers(request)
            self._check_body(request)

    def _check_parameters(self, request: HttpRequest) -> None:
        for name, values in request.GET.lists():
            if name not in self.parameters:
                known = ", ".join(self.parameters) or "none in its URL"
                raise Invalid({name: f"Unknown parameter. This route takes {known}."})
            if len(set(values)) > 1 and not self.parameters[name]:
                raise Invalid({name: "This parameter is given twice."})

    def _check_headers(self, request: HttpRequest) -> None:
        for name in _HEADERS_THAT_MATTER:
            if name not in self.headers and request.headers.get(name, "") not in ("", "identity"):
                raise Invalid({name: "This route does not support this header."})

    def _check_body(self, request: HttpRequest) -> None:
        if not self.media_types and (fields := read_object(request)):
            raise Invalid({min(fields): "Unknown field. This route takes no body."})
        if (
            self.media_types == openapi.FILE.keys()
            and request.content_type == "multipart/form-data"
        ):
            problem = "Send the file itself as the body, and not a form: with curl, -T FILE."
            raise Invalid({"Content-Type": problem})


def _declared(operation: Operation, source: str) -> Iterator[tuple[str, str]]:
    """The name and description of each parameter in the query, or of each header."""
    for model in operation.models:
        if model.__ninja_param_source__ == source:
            for name, field in model.model_fields.items():
                # Several parameters may be gathered in one model.
                for own, each in getattr(field.annotation, "model_fields", {name: field}).items():
                    yield each.alias or own, each.description or ""
