"""Who is calling the API, and whether they may."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from django.db import connection
from django.http import HttpRequest
from django.urls import ResolverMatch
from ninja import Router
from ninja.security import HttpBearer

from tickwork.core.accounts import tokens
from tickwork.core.accounts.actors import Actor, Rank
from tickwork.core.models import Project
from tickwork.core.projects import rates
from tickwork.core.sql.tokens import TokenUse
from webui import policy
from webui.api.bodies import read_object
from webui.api.inputs import Inputs
from webui.api.mentions import RequestMentions

# A client that is over its rate limit must still be able to stop its work.
_NOT_RATE_LIMITED = (
    *("POST /runs/{id}/stop", "POST /runs/{id}/withdraw", "POST /runs/{id}/pause"),
    *("POST P/runs/stop", "POST P/tasks/{name}/pause"),
)


class ApiRequest(HttpRequest):
    """A request as a route sees it, after `ApiAuth` has authorized it."""

    auth: Actor
    now: datetime  # By the database's clock.
    project: Project  # The one that its path names.
    resolver_match: ResolverMatch


class ApiAuth(HttpBearer):
    """It runs before a route's parameters are read, so a refusal tells nothing about them."""

    def __init__(self, inputs: Mapping[str, Inputs]) -> None:
        super().__init__()
        self._inputs = inputs

    def __call__(self, request: ApiRequest) -> Actor | None:  # type: ignore[override]
        if not (use := super().__call__(request)):
            return None
        token, request.now, named = use
        tokens.note_use(token, request.now)
        actor = Actor.of_token(token)
        route = route_of(request.method or "", request.resolver_match.route)
        rank = Rank.SUPERUSER if actor.is_superuser else Rank.VIEWER  # Outside any project.
        if project := _project_of(actor, route, request.resolver_match.kwargs, named):
            request.project, rank = project, actor.rank_in(project)
        if actor.tasks and token.project_id:
            mentions = partial(RequestMentions.of, request, route, request.resolver_match.kwargs)
            policy.require_within_tasks(actor.tasks, token.project_id, route, mentions)
        policy.require_route(rank, route, lambda: read_object(request))
        if project and request.method != "GET":
            project.require_settled()
        own = None if actor.is_superuser else project or token.project
        if own and not _halts_work(request, route):
            rates.count_request(own)
        self._inputs[route].refuse_others(request)
        return actor

    def authenticate(self, request: ApiRequest, token: str) -> TokenUse | None:  # type: ignore[override]
        # No ping first: if the connection has died, this query is repeated on a new one.
        connection.health_check_done = True
        return tokens.find_use(token.strip(), request.resolver_match.kwargs.get("project", ""))


# django-ninja names the OpenAPI security scheme after the class, and that name is public.
ApiAuth.__name__ = "Gate"


def route_of(method: str, pattern: str) -> str:
    """The route as the policy writes it."""
    path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", pattern.removeprefix("api/v1"))
    return f"{method} {path.replace('/projects/{project}', 'P')}"


def inputs_by_route(routers: Iterable[Router]) -> dict[str, Inputs]:
    return {
        route_of(method, re.sub(r"{(.+?)}", r"<\1>", path)): Inputs.of(operation)
        for router in routers
        for path, view in router.path_operations.items()
        for operation in view.operations
        for method in operation.methods
    }


def _project_of(
    actor: Actor, route: str, arguments: Mapping[str, Any], named: Project | None
) -> Project | None:
    if "id" in arguments and not (actor.is_superuser and route.startswith("GET")):
        return policy.find_project(actor, {"run_id": arguments["id"]})
    may_create_it = route == "PUT P" and actor.is_superuser
    if "project" in arguments and not may_create_it:
        return policy.require_visible(actor, arguments["project"], named)
    return None


def _halts_work(request: HttpRequest, route: str) -> bool:
    if route == "POST P/task-actions":
        return read_object(request).get("action") == "pause"
    return route in _NOT_RATE_LIMITED


def caller(request: ApiRequest) -> str:
    """The name under which history records what this request did."""
    return request.auth.name
