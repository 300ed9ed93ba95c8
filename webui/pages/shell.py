"""What all pages share: the login, the project, the viewer's zone, the banners and the way back."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Concatenate
from zoneinfo import ZoneInfo

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import ResolverMatch, get_script_prefix, reverse, set_script_prefix
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from tickwork.core import hold, names, overview, services
from tickwork.core.actors import Actor, Rank
from tickwork.core.clock import database_now
from tickwork.core.errors import Forbidden, NotFound, TickworkError
from tickwork.core.models import Project, Role
from tickwork.schedules import ScheduleError, load_zone
from webui import policy
from webui.pages.accounts import actor_of

ZONE_COOKIE = "tickwork_zone"
PAGE_SIZE = 50


class Visit(HttpRequest):
    """The request that a page's view is given."""

    htmx: HtmxDetails
    now: datetime
    resolver_match: ResolverMatch
    actor: Actor
    project: Project
    rank: Rank  # The actor's, in the project.
    by: str  # The user's name.


View = Callable[Concatenate[Visit, ...], HttpResponseBase]
Route = Callable[..., HttpResponseBase]


def page(view: View) -> Route:
    """A page that only shows."""
    return _behind_login(view, ["GET", "HEAD"])


def form_page(view: View) -> Route:
    return _behind_login(view, ["GET", "HEAD", "POST"])


def action(view: View) -> Route:
    """A button's target. If it is refused, the page that the button was on says why."""

    @functools.wraps(view)
    def attempt(request: Visit, /, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except Forbidden:
            raise
        except TickworkError as refusal:
            messages.error(request, str(refusal))
            return back(request)

    return _behind_login(attempt, ["POST"])


def _behind_login(view: View, methods: list[str]) -> Route:
    @never_cache
    @require_http_methods(methods)
    @functools.wraps(view)
    def guarded(request: Visit, /, **arguments: Any) -> HttpResponseBase:
        if not (actor := actor_of(request.user)):
            return _to_sign_in(request)
        request.actor, request.by, request.now = actor, actor.name, database_now()
        try:
            request.project = policy.find_project(actor, arguments)
        except NotFound as missing:
            return _outside_projects(request, missing, is_specific=bool(arguments))
        request.rank = actor.rank_in(request.project)
        # A run's id tells its project, so its address needs none.
        arguments.pop("project", None)
        with _links_into(request.project), timezone.override(_viewer_zone(request)):
            return _answer(request, view, arguments)

    return guarded


def _answer(request: Visit, view: View, arguments: dict[str, Any]) -> HttpResponseBase:
    name = request.resolver_match.url_name or ""
    try:
        policy.require(request.rank, policy.rank_for_page(request.method or "", name))
        if name == "task_actions":
            policy.require(request.rank, policy.rank_for_task_action(request.POST.get("action")))
        return view(request, **arguments)
    except NotFound as missing:
        return show(request, "missing.html", {"why": missing}, status=404)
    except Forbidden as refusal:
        return show(request, "forbidden.html", {"why": refusal}, status=403)


def home_of(project: Project) -> str:
    """Where its pages are. Whoever has only the project `default` never sees its name."""
    return "/" if project.name == names.DEFAULT else f"/projects/{project.name}/"


@contextmanager
def _links_into(project: Project) -> Iterator[None]:
    """Make `reverse` and `{% url %}` give the addresses of this project's pages."""
    before = get_script_prefix()
    set_script_prefix(home_of(project))
    try:
        yield
    finally:
        set_script_prefix(before)


def _outside_projects(request: Visit, missing: NotFound, *, is_specific: bool) -> HttpResponse:
    """The path names nothing in a project of the user's."""
    if not (own := request.actor.projects().first()):
        return render(request, "accounts/no_project.html", status=404 if is_specific else 403)
    if not is_specific and request.method != "POST":
        return HttpResponseRedirect(home_of(own) + request.get_full_path().lstrip("/"))
    request.project, request.rank = own, request.actor.rank_in(own)
    with _links_into(own), timezone.override(_viewer_zone(request)):
        return show(request, "missing.html", {"why": missing}, status=404)


def _to_sign_in(request: Visit) -> HttpResponse:
    if request.htmx:
        return HttpResponseClientRefresh()
    # Signing in leads back by GET, which a button's own address would refuse.
    return redirect_to_login(_origin(request) if request.POST else request.get_full_path())


def _viewer_zone(request: HttpRequest) -> ZoneInfo:
    try:
        return load_zone(request.COOKIES.get(ZONE_COOKIE, "UTC"))
    except ScheduleError:
        return load_zone("UTC")


def show(
    request: Visit, template: str, context: dict[str, Any], *, status: int = 200
) -> HttpResponse:
    # A poll must not use up a message that is meant for the page about to be opened.
    is_poll = request.htmx.trigger == "poller"
    frame = {
        "now": request.now,
        "zone": timezone.get_current_timezone_name(),
        "toasts": [] if is_poll else list(messages.get_messages(request)),
        "hold": hold.current(),
        "has_monitor": services.live(Role.MONITOR, request.now).exists(),
        "unisolated_nodes": overview.unisolated_nodes(),
        "projects": [(one.name, home_of(one)) for one in request.actor.projects().only("name")],
    }
    return render(request, template, frame | context, status=status)


@page
def banners(request: Visit) -> HttpResponse:
    """What a page polls for if nothing else on it may change, such as a form."""
    return show(request, "parts/banners.html", {})


def back(request: Visit) -> HttpResponse:
    """Return to the page that the button was on."""
    return HttpResponseRedirect(_origin(request))


def _origin(request: Visit) -> str:
    path = request.POST.get("next", "")
    is_ours = path.startswith("/") and path.isprintable()
    return path if is_ours and url_has_allowed_host_and_scheme(path, None) else reverse("overview")


def go_to(request: Visit, route: str, *arguments: object) -> HttpResponse:
    """Open another page, even if htmx sent the form."""
    path = reverse(route, args=arguments)
    return HttpResponseClientRedirect(path) if request.htmx else HttpResponseRedirect(path)


def number_in(request: Visit, parameter: str) -> int | None:
    """A whole number from the query string; None if there is none that a column could hold."""
    text = request.GET.get(parameter, "")
    return int(text) if text.isdecimal() and len(text) < 19 else None
