"""Who is calling the API."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from tickwork.core import access
from tickwork.core.models import Token


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return access.find_token(token.strip())


class ApiRequest(HttpRequest):
    """A request as a route sees it, after `BearerToken` has let it in."""

    auth: Token


def caller(request: ApiRequest) -> str:
    """The name under which history records what this request did."""
    return f"token {request.auth.name}"
