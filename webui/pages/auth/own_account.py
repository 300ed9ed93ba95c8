"""The account page, where a user changes their password and their second factor."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import segno
from django.contrib import auth, messages
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.accounts import identities, passwords, totp
from tickwork.core.accounts.throttle import Throttled
from tickwork.core.db.clock import database_now
from webui.pages.auth.accounts import CODE, NEW_PASSWORD, PASSWORD, too_many_tries
from webui.pages.forms.controls import Control, boxes

OLD_PASSWORD = replace(PASSWORD, label="Current password")
CHANGED_PASSWORD = replace(NEW_PASSWORD, name="new_password", label="New password")
FIRST_CODE = replace(CODE, help="The 6 digits that the app now shows.")

View = Callable[[HttpRequest, User], HttpResponse]


def signed_in(view: View) -> Callable[[HttpRequest], HttpResponse]:
    """A page for any user, even one who is in no project."""

    @never_cache
    @sensitive_post_parameters()
    @require_http_methods(["GET", "HEAD", "POST"])
    @functools.wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if not isinstance(request.user, User):
            return redirect_to_login(request.get_full_path())
        return view(request, request.user)

    return guarded


@signed_in
def account(request: HttpRequest, user: User) -> HttpResponse:
    context = {
        "is_external": identities.is_external(user),
        "has_totp": totp.is_on(user),
        "codes_left": totp.recovery_codes_left(user),
        "members": user.memberships.select_related("project").order_by("project__name"),
        "news": list(messages.get_messages(request)),
    }
    return render(request, "accounts/account.html", context)


@signed_in
def change_password(request: HttpRequest, user: User) -> HttpResponse:
    def submit() -> HttpResponse:
        old, new = request.POST.get("password", ""), request.POST.get("new_password", "")
        passwords.change(user, old=old, new=new, now=database_now())
        auth.update_session_auth_hash(request, user)
        return _done(request, "Your password is changed, and your other sessions have ended.")

    return _form(request, user, "password", [OLD_PASSWORD, CHANGED_PASSWORD], submit)


@signed_in
def two_step(request: HttpRequest, user: User) -> HttpResponse:
    return _manage_totp(request, user) if totp.is_on(user) else _set_up_totp(request, user)


def _set_up_totp(request: HttpRequest, user: User) -> HttpResponse:
    # The form carries the secret, so nothing is stored until a code shows that the app has it.
    sent, password = request.POST.get("secret", ""), request.POST.get("password", "")
    secret = sent if totp.is_secret(sent) else totp.new_secret()

    def submit() -> HttpResponse:
        passwords.confirm(user, password, database_now())
        codes = totp.turn_on(user, secret, request.POST.get("code", ""), database_now())
        passwords.end_sessions(user, password)
        auth.update_session_auth_hash(request, user)
        return _recovery_codes(request, codes)

    picture = segno.make_qr(totp.setup_uri(user, secret))
    svg = picture.svg_inline(light="#fff", omitsize=True)
    return _form(request, user, "totp_on", [FIRST_CODE, PASSWORD], submit, secret=secret, svg=svg)


def _manage_totp(request: HttpRequest, user: User) -> HttpResponse:
    def submit() -> HttpResponse:
        # A reload of the page that turned it on must not turn it off.
        if (wish := request.POST.get("action")) not in ("renew", "turn_off"):
            raise Conflict("Two-step sign-in is on already.")
        passwords.confirm(user, request.POST.get("password", ""), database_now())
        totp.confirm(user, request.POST.get("code", ""), database_now())
        if wish == "renew":
            return _recovery_codes(request, totp.renew_recovery_codes(user))
        totp.turn_off(user, by=user.username)
        return _done(request, "Two-step sign-in is off.")

    return _form(request, user, "totp_manage", [PASSWORD, CODE], submit)


def _form(
    request: HttpRequest,
    user: User,
    template: str,
    controls: list[Control],
    submit: Callable[[], HttpResponse],
    **context: Any,
) -> HttpResponse:
    def page(problems: dict[str, str], notice: str = "") -> HttpResponse:
        form = {"boxes": boxes(controls, {}, problems).values(), "notice": notice}
        return render(request, f"accounts/{template}.html", form | context)

    # A password here would outlive their removal at the provider.
    if identities.is_external(user):
        return redirect("account")
    try:
        return submit() if request.method == "POST" else page({})
    except Invalid as refusal:
        return page(refusal.problems)
    except Throttled as refusal:
        return too_many_tries(page({}, str(refusal)), refusal)
    except Conflict as refusal:
        return _done(request, str(refusal))


def _recovery_codes(request: HttpRequest, codes: list[str]) -> HttpResponse:
    return render(request, "accounts/recovery_codes.html", {"codes": codes})


def _done(request: HttpRequest, news: str) -> HttpResponse:
    messages.success(request, news)
    return redirect("account")
