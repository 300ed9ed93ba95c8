"""Forwarding the requests for projects and runs that have moved to another shard.

A browser is redirected, as it must sign in there. A program's request is relayed: few follow a
redirect, and those that do leave their token behind. Only a request that has been refused here
looks for a forward, so the others pay nothing for it.
"""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from urllib.parse import urlsplit

from channels.db import database_sync_to_async  # type: ignore[import-untyped]
from django.core.exceptions import RequestAborted
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import Resolver404, resolve, reverse

from tickwork.core.accounts.actors import Actor
from tickwork.core.cluster import forwarding, shards
from tickwork.core.db.database import OUTAGES
from tickwork.core.models import Forward, Project
from webui.http import public_path, shard_routing
from webui.http.credentials import BearerToken
from webui.http.handlers import Application, Message, Receive, Scope, Send
from webui.http.problems import problem
from webui.server.bodies import ORDINARY, head_of
from webui.server.failures import HOOKS, refusal, unavailable
from webui.server.relay import relay, send_whole

# An answer, or the shards to ask for one. With none, this shard's own answer stands.
Routing = HttpResponse | list[Forward]

_OWN_PROJECTS = "/api/v1/projects"  # Where a client that names no project learns its token's.

# However many requests are refused, they share one connection to the database.
_in_own_thread = partial(
    database_sync_to_async, thread_sensitive=False, executor=ThreadPoolExecutor(1, "forwards")
)


class Forwarder:
    def __init__(self, application: Application) -> None:
        self._application = application

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope, shard = shard_routing.without_number(scope)
        request = _Request(scope, names_a_shard=shard is not None)
        if shard not in (None, shard_routing.own_number()):
            return await send_whole(request.misdirected(shard), send)
        if request.is_for_api and request.has_token and request.may_be_large:
            return await self._ask_first(request, receive, send)
        return await self._ask_if_refused(request, receive, send)

    async def _ask_first(self, request: "_Request", receive: Receive, send: Send) -> None:
        """An upload cannot be kept for a second try."""
        routing = await _in_own_thread(request.route)()
        if isinstance(routing, list) and routing:
            with suppress(RequestAborted):
                await relay(request.scope, _parts(receive), send, routing[:1])
        else:
            await self._application(request.scope, receive, send)

    async def _ask_if_refused(self, request: "_Request", receive: Receive, send: Send) -> None:
        body: list[bytes] = []
        routing: Routing = []

        async def receive_and_keep() -> Message:
            message = await receive()
            body.append(message.get("body", b""))
            return message

        async def send_unless_moved(message: Message) -> None:
            nonlocal routing
            if message["type"] == "http.response.start" and request.is_refused_by(message):
                routing = await _in_own_thread(request.route)()
            if not routing:
                await send(message)

        keeping = receive_and_keep if request.is_for_api and request.has_token else receive
        await self._application(request.scope, keeping, send_unless_moved)
        if isinstance(routing, HttpResponse):
            await send_whole(routing, send)
        elif routing:
            await relay(request.scope, b"".join(body), send, routing)


async def _parts(receive: Receive) -> AsyncIterator[bytes]:
    while (message := await receive())["type"] == "http.request":
        yield message.get("body", b"")
        if not message.get("more_body"):
            return
    raise RequestAborted


def _forward_of(project: str, run_id: int) -> Forward | None:
    forward = forwarding.of_run(run_id) or forwarding.of_project(project)
    # While a project comes back, each of the two shards has a forward to the other.
    is_back = forward and Project.objects.visible().filter(name=forward.project).exists()
    return None if is_back else forward


def _likeliest(forwards: list[Forward], run_id: int) -> list[Forward]:
    """The shard that numbered the run either has it, or knows where it went."""
    return [each for each in forwards if each.shard == shards.of(run_id)] or forwards


class _Request:
    def __init__(self, scope: Scope, *, names_a_shard: bool) -> None:
        self.scope = scope
        self._names_a_shard = names_a_shard
        self._headers = dict(scope["headers"])
        # A webhook's proof may be in any of several headers, and its secret moves with it.
        self._is_hook: bool = scope["path"].startswith(HOOKS)
        self.is_for_api: bool = self._is_hook or scope["path"].startswith("/api/")
        self.has_token = self._is_hook or b"authorization" in self._headers

    @cached_property
    def _head(self) -> HttpRequest:
        return head_of(self.scope)

    @property
    def may_be_large(self) -> bool:
        size = int(self._headers.get(b"content-length", 0))
        return size > ORDINARY.size or b"transfer-encoding" in self._headers

    def is_refused_by(self, start: Message) -> bool:
        status = start["status"]
        if self.is_for_api:
            return status in (401, 404) and self.has_token
        if status == 302:
            place = next(value for name, value in start["headers"] if name.lower() == b"location")
            return bool(urlsplit(place.decode()).path == public_path.of(reverse("sign_in")))
        return status in (403, 404)  # Another shard's form fails the CSRF check here.

    def misdirected(self, shard: int | None) -> HttpResponse:
        message = (
            f"This request is for shard {shard}, but reached shard {shard_routing.own_number()}. "
            "Correct the proxy's list of shards, or the address in `tickwork forwards`."
        )
        return refusal(self._head, 421, "shard", message)

    def route(self) -> Routing:
        try:
            return self._route_api() if self.is_for_api else self._route_page()
        except OUTAGES:
            return unavailable(self._head)

    def _route_api(self) -> Routing:
        project, run_id = self._subject()
        known = _forward_of(project, run_id)
        # A new run of a project that has moved on again has an id of some shard further along.
        forwards = [known] if known else forwarding.that_may_lead_to(run_id)
        if self.scope["path"] == _OWN_PROJECTS:
            forwards = forwarding.to_each_shard()
        if not forwards:
            return []
        if self._is_hook or not (token := BearerToken()(self._head)):
            asked = shard_routing.already_asked(self.scope)
            unasked = [each for each in forwards if each.shard not in asked]
            return _likeliest(unasked, run_id) if run_id else unasked
        # This shard's token is not valid there, and must not be disclosed to that shard.
        if not (known and Actor.of_token(token).is_superuser):
            return []
        message = f"This has moved to shard {known.shard}, at {known.url}. Use a token of that one."
        response = problem(307, message)
        response["Location"] = self._address_at(known)
        return response

    def _route_page(self) -> Routing:
        project, run_id = self._subject()
        forward = _forward_of(project, run_id)
        # A browser that was sent here for a run that has since expired must not be sent back.
        if not (forward or project or self._names_a_shard):
            leads = forwarding.that_may_lead_to(run_id)
            forward = next((each for each in leads if each.shard == shards.of(run_id)), None)
        if not forward:
            return []
        there, host = urlsplit(forward.url), self._headers.get(b"host")
        is_same_site = there.netloc.encode() == host and there.path == public_path.of("")
        if b"hx-request" in self._headers and not is_same_site:
            return []  # A page may not fetch from there. Refused, it loads itself anew.
        response = HttpResponseRedirect(self._address_at(forward), preserve_request=True)
        response["Cache-Control"] = "no-store"  # The project may come back.
        return response

    def _subject(self) -> tuple[str, int]:
        """The project and the run that the path names, if any."""
        try:
            route = resolve(self.scope["path"])
        except Resolver404:
            return "", 0
        run_id = route.kwargs.get("id" if self.is_for_api else "run_id", 0)
        return route.kwargs.get("project", ""), run_id

    def _address_at(self, forward: Forward) -> str:
        return forward.url + shard_routing.target_at(self.scope, forward.shard)
