"""The tasks and runs that a request names, for the policy to judge before the route reads it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

from django.http import HttpRequest
from pydantic import TypeAdapter, ValidationError

from tickwork.spec.values import RunId
from webui.api.bodies import read_object
from webui.policy import Mentions

_RUN_ID: TypeAdapter[int] = TypeAdapter(RunId)


class RequestMentions(Mentions):
    @classmethod
    def of(cls, request: HttpRequest, route: str, arguments: Mapping[str, Any]) -> Self:
        found = cls([name for name in request.GET.getlist("task") if name])
        found._add_runs("parent", request.GET.getlist("parent"))
        if " P/tasks/{name}" in route:
            found.tasks.append(arguments["name"])
        if request.method != "GET":
            found._add_body(route, read_object(request))
        if "id" in arguments:
            found.runs[arguments["id"]] = ""
        return found

    def _add_body(self, route: str, body: Mapping[str, Any]) -> None:
        self.tasks += _items(body.get("tasks"))
        self._add_runs("ids", body.get("ids"))
        self._add_runs("after", body.get("after"))
        if route == "POST P/runs":
            self.tasks.append(body.get("task"))
        for run in _items(body.get("runs")):
            if isinstance(run, Mapping):
                self.tasks.append(run.get("task"))
                self._add_runs("after", run.get("after"))

    def _add_runs(self, name: str, values: object) -> None:
        for value in _items(values):
            # The routes read ids by the same type: they take "7" too, and refuse what this skips.
            with suppress(ValidationError):
                self.runs[_RUN_ID.validate_python(value)] = name


def _items(value: object) -> Iterator[object]:
    """A route refuses anything but a list where it expects one."""
    return iter(value if isinstance(value, list) else [])
