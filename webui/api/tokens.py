"""Who is calling the API, and whether they may."""

import re

from django.http import HttpRequest
from django.urls import ResolverMatch
from ninja.security import HttpBearer

from tickwork.core import rates, tokens
from tickwork.core.actors import Actor, Rank
from tickwork.core.clock import database_now
from tickwork.core.models import Token
from webui import policy
from webui.api.bodies import read_object

# Whoever has lost control of a flood of requests must still be able to halt its work.
_NEVER_TOO_FAST = (
    *("POST /runs/{id}/stop", "POST /runs/{id}/withdraw", "POST /runs/{id}/pause"),
    *("POST P/runs/stop", "POST P/tasks/{name}/pause"),
)


class ApiRequest(HttpRequest):
    """A request as a route sees it, after `Gate` has let it in."""

    auth: Actor
    resolver_match: ResolverMatch


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        return tokens.find(token.strip())


class Gate(BearerToken):
    """It runs before a route's parameters are read, so a refusal tells nothing about them."""

    def __call__(self, request: ApiRequest) -> Actor | None:  # type: ignore[override]
        if not (token := super().__call__(request)):
            return None
        tokens.note_use(token, database_now())
        actor = Actor.of_token(token)
        route = route_of(request.method or "", request.resolver_match.route)
        rank = _rank_of(actor, request.resolver_match)
        policy.require(rank, policy.ROUTES[route])
        halts = route in _NEVER_TOO_FAST
        if route == "POST P/task-actions":
            action = read_object(request).get("action")
            policy.require(rank, policy.rank_for_task_action(action))
            halts = action == "pause"
        if token.project and not halts:
            rates.count_request(token.project)
        return actor


def route_of(method: str, pattern: str) -> str:
    """The route as the policy writes it."""
    path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", pattern.removeprefix("api/v1"))
    return f"{method} {path.replace('/projects/{project}', 'P')}"


def _rank_of(actor: Actor, match: ResolverMatch) -> Rank:
    if actor.is_superuser:
        return Rank.SUPERUSER
    if "id" in match.kwargs:
        return actor.rank_in(policy.find_project(actor, {"run_id": match.kwargs["id"]}))
    if "project" in match.kwargs:
        return actor.rank_in(policy.find_project(actor, match.kwargs))
    return Rank.VIEWER  # Of the installation, which is no project's.


def caller(request: ApiRequest) -> str:
    """The name under which history records what this request did."""
    return request.auth.name
