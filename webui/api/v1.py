"""Version 1 of the API: its routes, and how their refusals become problem documents."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation
from ninja.renderers import BaseRenderer
from pydantic_core import to_json

from settings import environment
from tickwork.common.errors import (
    BeingMoved,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Outdated,
    TooFast,
    TooLarge,
)
from webui.api import openapi
from webui.api.paging import WithoutBlanks
from webui.api.routes import (
    alerts,
    applies,
    approvals,
    artifacts,
    audit,
    backfill,
    bundles,
    calendars,
    channels,
    cluster,
    crontabs,
    definitions,
    diagnosis,
    join_tokens,
    locks,
    members,
    project_tokens,
    projects,
    run_lists,
    runs,
    scripts,
    secrets,
    start_events,
    statistics,
    task_versions,
    tasks,
    usage,
    variables,
    watched,
)
from webui.api.tokens import ApiAuth, inputs_by_route
from webui.http.problems import field_problem, problem, too_fast, unauthorized


class _Json(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        # Django's encoder drops microseconds, so a task that is read and put back would change.
        return to_json(data)


class _Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        # The routes read the same in every installation, and `servers` says where they are.
        document = super().get_openapi_schema(**{"path_prefix": "/api/v1/", **options})
        if environment.public_path():
            document["servers"] = [{"url": environment.console_url()}]
        openapi.add_common_parts(document)
        return document


_MODULES = (
    tasks,
    task_versions,
    watched,
    artifacts,
    projects,
    project_tokens,
    members,
    runs,
    approvals,
    run_lists,
    scripts,
    bundles,
    secrets,
    variables,
    calendars,
    backfill,
    cluster,
    join_tokens,
    crontabs,
    definitions,
    applies,
    diagnosis,
    start_events,
    locks,
    statistics,
    audit,
    usage,
    channels,
    alerts,
)

api = _Api(
    title="Tickwork",
    version="1",
    urls_namespace="api",
    docs_url=None,  # That page would load its scripts from a CDN.
    auth=ApiAuth(inputs_by_route(module.router for module in _MODULES)),
    parser=WithoutBlanks(),
    renderer=_Json(),
)
for module in _MODULES:
    api.add_router("", module.router)


@api.exception_handler(AuthenticationError)
def _unauthorized(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return unauthorized()


@api.exception_handler(Forbidden)
def _forbidden(request: HttpRequest, error: Forbidden) -> HttpResponse:
    return problem(403, str(error))


@api.exception_handler(NotFound)
def _not_found(request: HttpRequest, error: NotFound) -> HttpResponse:
    return problem(404, str(error))


@api.exception_handler(Conflict)
def _conflict(request: HttpRequest, error: Conflict) -> HttpResponse:
    return problem(409, str(error))


@api.exception_handler(BeingMoved)
def _being_moved(request: HttpRequest, error: BeingMoved) -> HttpResponse:
    response = problem(503, str(error))
    response["Retry-After"] = "5"
    return response


@api.exception_handler(Outdated)
def _outdated(request: HttpRequest, error: Outdated) -> HttpResponse:
    return problem(412, str(error))


@api.exception_handler(TooLarge)
def _too_large(request: HttpRequest, error: TooLarge) -> HttpResponse:
    return field_problem(413, "body", str(error))


@api.exception_handler(TooFast)
def _too_fast(request: HttpRequest, error: TooFast) -> HttpResponse:
    return too_fast(str(error))


@api.exception_handler(Invalid)
def _invalid(request: HttpRequest, error: Invalid) -> HttpResponse:
    return problem(422, str(error), error.problems)


@api.exception_handler(ValidationError)
def _invalid_parameter(request: HttpRequest, error: ValidationError) -> HttpResponse:
    problems = {
        str(each["loc"][-1]): each["msg"].removeprefix("Value error, ").removesuffix(".") + "."
        for each in error.errors
    }
    return _invalid(request, Invalid(problems))
