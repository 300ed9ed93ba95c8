"""Where an invitation and a password reset lead. The secret in the address is the only proof."""

from collections.abc import Callable
from functools import wraps

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from settings import environment
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.accounts import invitations, users
from tickwork.core.db.clock import database_now
from webui.http import public_path
from webui.pages.auth import logins
from webui.pages.auth.accounts import NEW_PASSWORD, USERNAME
from webui.pages.forms.controls import Box, boxes
from webui.pages.layout import home_of

JOIN_PATH, RESET_PATH = "join", users.RESET_LINK_PATH

View = Callable[[HttpRequest, str], HttpResponse]


def address(request: HttpRequest, kind: str, secret: str) -> str:
    # The maker may have come by a tunnel or an inner name, which the link's reader cannot use.
    base = environment.console_url() if environment.public_url() else ""
    return request.build_absolute_uri(f"{base}/{kind}/{secret}")


def _by_secret(view: View) -> Callable[..., HttpResponse]:
    @never_cache
    @sensitive_post_parameters()
    @require_http_methods(["GET", "HEAD", "POST"])
    @wraps(view)
    def guarded(request: HttpRequest, secret: str) -> HttpResponse:
        try:
            return view(request, secret)
        except NotFound as missing:
            return render(request, "links/dead.html", {"why": missing}, status=404)

    return guarded


@_by_secret
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = invitations.find(secret, now := database_now())
    home, problems, notice = home_of(invitation.project), {}, ""
    if request.method == "POST":
        try:
            if isinstance(request.user, User):
                invitations.accept(secret, request.user, now)
                return HttpResponseRedirect(home)
            newcomer = invitations.sign_up(secret, request.POST.get("password", ""), now)
            return logins.begin(request, newcomer, home)
        except Invalid as refusal:
            problems = refusal.problems
        except Conflict as refusal:
            notice = str(refusal)
    shown = _boxes(invitation.username, problems)
    context = {"invitation": invitation, "boxes": shown, "notice": notice}
    return render(request, "links/join.html", context)


@_by_secret
def reset(request: HttpRequest, secret: str) -> HttpResponse:
    link, problems = users.find_reset_link(secret, now := database_now()), {}
    if request.method == "POST":
        try:
            user = users.reset_password(secret, request.POST.get("password", ""), now)
            return logins.begin(request, user, public_path.of("/"))
        except Invalid as refusal:
            problems = refusal.problems
    return render(request, "links/reset.html", {"boxes": _boxes(link.user.username, problems)})


def _boxes(username: str, problems: dict[str, str]) -> dict[str, Box]:
    return boxes([USERNAME, NEW_PASSWORD], {"username": username}, problems)


urlpatterns = [path(f"{JOIN_PATH}/<secret>", join), path(f"{RESET_PATH}/<secret>", reset)]
