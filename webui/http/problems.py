"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus

from django.http import HttpResponse, JsonResponse
from pydantic import BaseModel, Field

MEDIA_TYPE = "application/problem+json"
MAX_TEXT = 2000


class FieldProblem(BaseModel):
    field: str = Field(description="A field of the body, a parameter or a header; or `body`.")
    message: str


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    errors: list[FieldProblem]


def problem(status: int, detail: str, fields: Mapping[str, str] | None = None) -> HttpResponse:
    document = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=_printable(detail),
        errors=[
            FieldProblem(field=_printable(name), message=_printable(text))
            for name, text in (fields or {}).items()
        ],
    )
    return JsonResponse(document.model_dump(), status=status, content_type=MEDIA_TYPE)


def _printable(text: str) -> str:
    """Messages may quote their input, which can be of any length and need not be Unicode."""
    return text[:MAX_TEXT].encode(errors="replace").decode()


def field_problem(status: int, field: str, message: str) -> HttpResponse:
    return problem(status, message, {field: message})


def too_fast(detail: str) -> HttpResponse:
    response = problem(429, detail)
    response["Retry-After"] = "1"  # The lowest rate is one a second.
    return response


def unauthorized() -> HttpResponse:
    response = field_problem(
        401,
        "Authorization",
        "Send a valid token in the header 'Authorization: Bearer TOKEN'. "
        "It may have expired. Make one in the console, or with: "
        "tickwork token create NAME --superuser",
    )
    response["WWW-Authenticate"] = "Bearer"
    return response
