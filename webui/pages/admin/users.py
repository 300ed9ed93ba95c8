"""Every account of the installation, for superusers."""

from datetime import datetime
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Prefetch, QuerySet
from django.http import HttpResponse, HttpResponseRedirect

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.accounts import users
from tickwork.core.gateway.agents import join_tokens
from tickwork.core.models import JoinToken, Member, Token
from tickwork.core.models.access import Authenticator, Identity
from webui.http import public_path
from webui.http.page_request import PageRequest
from webui.pages.auth import links
from webui.pages.forms.conflicts import Edit, Stale, Subject
from webui.pages.forms.controls import Control
from webui.pages.layout import PAGE_SIZE, action, form_page, go_to, page, show

FLAGS = (Control("is_active", "Active"), Control("is_superuser", "Superuser"))
# The flags that each button sets, and what is then true.
CHANGES = {
    "activate": ({"is_active": True}, "is active"),
    "deactivate": ({"is_active": False}, "is deactivated"),
    "promote": ({"is_superuser": True}, "is a superuser"),
    "demote": ({"is_superuser": False}, "is no longer a superuser"),
}


def _accounts() -> QuerySet[User]:
    places = Member.objects.select_related("project").order_by("project__name")
    return User.objects.prefetch_related(Prefetch("memberships", places)).annotate(
        is_external=Exists(Identity.objects.filter(user=OuterRef("pk"))),
        has_totp=Exists(Authenticator.objects.filter(user=OuterRef("pk"))),
    )


@page
def user_list(request: PageRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    found = _accounts().filter(username__icontains=text).order_by("-is_active", "username")
    shown = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    return show(request, "settings/users.html", {"page": shown, "text": text})


@form_page
def user_page(request: PageRequest, name: str) -> HttpResponse:
    """Its own form makes a reset link."""
    context: dict[str, Any] = {}
    if request.method == "POST":
        try:
            secret = users.create_reset_link(name, by=request.by, now=request.now)
            context["secret"] = links.address(request, links.RESET_PATH, secret)
        except Conflict as refusal:
            context["notice"] = refusal
    return _show_user(request, name, _edit(request, name), context)


def _edit(request: PageRequest, name: str) -> Edit:
    def read() -> dict[str, str]:
        user = users.find(name)
        return {flag.name: "yes" if getattr(user, flag.name) else "no" for flag in FLAGS}

    return Edit(request, Subject("user", name, None), FLAGS, read)


def _show_user(
    request: PageRequest, name: str, form: Edit, outcome: dict[str, Any]
) -> HttpResponse:
    account = _accounts().get(pk=users.find(name).pk)
    context = {
        "account": account,
        "made_join_tokens": _join_tokens_of(account, request.now),
        "edit": form,
        "made": users.tokens_made_by(account, among=Token.objects.select_related("project")),
        "sole_adminships": users.sole_adminships(account).select_related("project"),
    }
    return show(request, "settings/user.html", context | outcome)


def _join_tokens_of(user: User, now: datetime) -> list[JoinToken]:
    own = users.tokens_made_by(user, among=Token.objects.filter(project=None))
    return join_tokens.made_by({user.username, *(f"token {each.name}" for each in own)}, now)


@action
def change(request: PageRequest, name: str) -> HttpResponse:
    if (wish := request.POST.get("change", "")) not in CHANGES:
        raise Invalid({"change": f"Choose one of {', '.join(CHANGES)}."})
    flags, outcome = CHANGES[wish]
    is_loss = not all(flags.values())
    with_tokens, form = is_loss and "revoke_tokens" in request.POST, _edit(request, name)

    def save() -> None:
        for token in _join_tokens_of(users.find(name), request.now) if with_tokens else []:
            join_tokens.withdraw(token.pk, by=request.by)
        users.change(name, flags, by=request.by, with_tokens=with_tokens)

    try:
        form.save(save, lock=users.lock_superusers)
    except Stale:
        return _show_user(request, name, form, {})
    messages.success(request, f"{name} {outcome}.")
    if is_loss and name == request.by:
        return HttpResponseRedirect(public_path.of("/"))
    return go_to(request, "user", name)
