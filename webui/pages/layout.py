"""What all pages share: the login, the project, the viewer's zone, the banners and redirects."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate
from zoneinfo import ZoneInfo

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import Case, Exists, OuterRef, Q, When
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import get_script_prefix, reverse, set_script_prefix
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from tickwork.common import names
from tickwork.common.errors import BeingMoved, Forbidden, NotFound, TickworkError
from tickwork.core.accounts.actors import Rank
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.models import Apply, Lock, LockUse, Project, Role
from tickwork.core.planning import hold
from tickwork.core.projects.visibility import Visibility
from tickwork.core.reports import overview
from tickwork.schedules import ScheduleError, load_zone
from webui import policy
from webui.http import public_path, shard_routing
from webui.http.cookies import ZONE_COOKIE
from webui.http.credentials import actor_of
from webui.http.page_request import PageRequest
from webui.http.streams import PLAIN_TEXT
from webui.pages.forms.controls import explain, number_of

PAGE_SIZE = 50


View = Callable[Concatenate[PageRequest, ...], HttpResponseBase]
Route = Callable[..., HttpResponseBase]


def page(view: View) -> Route:
    """A page that only shows."""
    return _behind_login(view, ["GET", "HEAD"])


def form_page(view: View) -> Route:
    return _behind_login(view, ["GET", "HEAD", "POST"])


def action(view: View) -> Route:
    """A button's target. If it is refused, the page that the button was on says why."""

    @functools.wraps(view)
    def attempt(request: PageRequest, /, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except Forbidden:
            raise
        except TickworkError as refusal:
            messages.error(request, explain(refusal))
            return back(request)

    return _behind_login(attempt, ["POST"])


def _behind_login(view: View, methods: list[str]) -> Route:
    @never_cache
    @require_http_methods(methods)
    @functools.wraps(view)
    def guarded(request: PageRequest, /, **arguments: Any) -> HttpResponseBase:
        if not (actor := actor_of(request.user)):
            return _to_sign_in(request)
        request.actor, request.by, request.now = actor, actor.name, database_now()
        try:
            project = policy.find_project(actor, arguments)
        except NotFound as missing:
            return _outside_projects(request, missing, is_specific=bool(arguments))
        # A run's id tells its project, so its address needs none.
        arguments.pop("project", None)
        with _inside(request, project):
            return _answer(request, view, arguments)

    return guarded


def _answer(request: PageRequest, view: View, arguments: dict[str, Any]) -> HttpResponseBase:
    name = request.resolver_match.url_name or ""
    try:
        policy.require_page(request.rank, request.method or "", name, lambda: request.POST)
        if request.method == "POST" and policy.rank_for_page("POST", name) < Rank.SUPERUSER:
            request.project.require_settled()
        return view(request, **arguments)
    except BeingMoved as refusal:
        if request.htmx:
            return _in_a_sentence(refusal, status=409)
        return show(request, "forbidden.html", {"why": refusal}, status=409)
    except NotFound as missing:
        return show(request, "missing.html", {"why": missing}, status=404)
    except Forbidden as refusal:
        if request.htmx:
            return _in_a_sentence(refusal, status=403)
        return show(request, "forbidden.html", {"why": refusal}, status=403)


def _in_a_sentence(refusal: TickworkError, *, status: int) -> HttpResponse:
    """For live.js, which shows it on the page that is open."""
    return HttpResponse(str(refusal), PLAIN_TEXT, status)


def home_of(project: Project) -> str:
    """Where its pages are. Whoever has only the project `default` never sees its name."""
    return public_path.of("/" if project.name == names.DEFAULT else f"/projects/{project.name}/")


@contextmanager
def _inside(request: PageRequest, project: Project) -> Iterator[None]:
    """Within it, `reverse` and `{% url %}` give the addresses of this project's pages."""
    request.project, request.rank = project, request.actor.rank_in(project)
    request.visibility = Visibility() if request.actor.is_superuser else Visibility.of(project)
    before = get_script_prefix()
    set_script_prefix(home_of(project))
    try:
        with timezone.override(_viewer_zone(request)):
            yield
    finally:
        set_script_prefix(before)


def _outside_projects(
    request: PageRequest, missing: NotFound, *, is_specific: bool
) -> HttpResponse:
    """The path names nothing in a project of the user's."""
    if request.htmx:  # Parts of another project's page must not turn up in the one that is open.
        return _in_a_sentence(missing, status=404)
    if not (own := request.actor.projects().first()):
        return render(request, "accounts/no_project.html", status=404 if is_specific else 403)
    if not is_specific and request.method != "POST":
        return HttpResponseRedirect(home_of(own) + request.get_full_path_info().lstrip("/"))
    with _inside(request, own):
        return show(request, "missing.html", {"why": missing}, status=404)


def _to_sign_in(request: PageRequest) -> HttpResponse:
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
    request: PageRequest, template: str, context: dict[str, Any], *, status: int = 200
) -> HttpResponse:
    # A poll must not use up a message that is meant for the page about to be opened.
    is_poll = request.htmx.trigger == "poller"
    frame = {
        "now": request.now,
        "shard": shard_routing.own_number(),
        "zone": timezone.get_current_timezone_name(),
        "toasts": [] if is_poll else list(messages.get_messages(request)),
        "hold": hold.current(),
        "has_monitor": services.live(Role.MONITOR, request.now).exists(),
        "unisolated_nodes": overview.unisolated_nodes() if request.actor.is_superuser else [],
    }
    return render(request, template, frame | _sidebar(request) | context, status=status)


def _sidebar(request: PageRequest) -> dict[str, Any]:
    own, named = OuterRef("pk"), LockUse.objects.filter(task__deleted_at=None)
    has_locks = Exists(Lock.objects.filter(project=own)) | Exists(named.filter(task__project=own))
    is_with_locks = Case(When(Q(pk=request.project.pk) & has_locks, then=True), default=False)
    projects = request.actor.projects().only("name").annotate(with_locks=is_with_locks)
    projects = projects.annotate(with_applies=Exists(Apply.objects.filter(project=request.project)))
    return {
        "projects": [(project.name, home_of(project)) for project in projects],
        "has_locks": any(project.with_locks for project in projects),
        "has_applies": any(project.with_applies for project in projects),
    }


@page
def banners(request: PageRequest) -> HttpResponse:
    """What a page polls for if nothing else on it may change, such as a form."""
    return show(request, "parts/banners.html", {})


def back(request: PageRequest) -> HttpResponse:
    """Return to the page that the button was on."""
    return HttpResponseRedirect(_origin(request))


def _origin(request: PageRequest) -> str:
    return own_page(request.POST.get("next", ""))


def own_page(wish: str) -> str:
    """The path that a `next` names, if it is the console's, and else the overview's."""
    is_path = wish.startswith("/") and wish.isprintable()
    is_ours = is_path and url_has_allowed_host_and_scheme(wish, None) and public_path.contains(wish)
    return wish if is_ours else reverse("overview")


def go_to(request: PageRequest, route: str, *arguments: object) -> HttpResponse:
    """Open another page, even if htmx sent the form."""
    path = reverse(route, args=arguments)
    return HttpResponseClientRedirect(path) if request.htmx else HttpResponseRedirect(path)


def number_in(request: PageRequest, parameter: str) -> int | None:
    return number_of(request.GET.get(parameter, ""))
