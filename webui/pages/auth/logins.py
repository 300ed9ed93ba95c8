"""What every way of signing in shares: the session, the signals and the allowance of guesses."""

from datetime import timedelta

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_login_failed
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from tickwork.core.accounts import throttle
from tickwork.core.accounts.revocation import AWAITED_CODE
from tickwork.core.db.clock import database_now
from webui.http.addresses import client_address, may_be_a_proxy
from webui.http.shard_routing import cookie_name

BROWSER_COOKIE, BROWSER_KNOWN_FOR = "tickwork_browser", timedelta(days=365)
CODE_AWAITED_FOR = timedelta(minutes=10)


def begin(
    request: HttpRequest, user: User, destination: str, *, lasting: timedelta | None = None
) -> HttpResponse:
    """Sign in a user who has proved all that is asked of them."""
    request.session.clear_expired()
    request.session.pop(AWAITED_CODE, None)
    auth.login(request, user)
    request.session.set_expiry(lasting)  # A timedelta fixes the end: no activity extends it.
    response = HttpResponseRedirect(destination)
    response.set_signed_cookie(
        cookie_name(BROWSER_COOKIE),
        str(user.pk),
        max_age=BROWSER_KNOWN_FOR,
        path=reverse("sign_in"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def report_failure(request: HttpRequest, username: str) -> None:
    """Django itself reports only wrong passwords."""
    user_login_failed.send(__name__, credentials={"username": username}, request=request)


def allowances(request: HttpRequest, username: str) -> list[throttle.Allowance]:
    """What a guess at this user's password counts against."""
    # MySQL finds a user under many spellings, which must not each get an allowance.
    if user := User.objects.filter(username=username).first():
        username = user.username
        cookie = cookie_name(BROWSER_COOKIE)
        known_as = request.get_signed_cookie(cookie, None, max_age=BROWSER_KNOWN_FOR)
        if known_as == str(user.pk):
            return [throttle.for_owner(username)]
    address = client_address(request)
    by_address = [] if may_be_a_proxy(address) else [throttle.for_address(address)]
    return [throttle.for_strangers(username), *by_address]


def await_code(request: HttpRequest, user: User, destination: str) -> None:
    """Remember that the password was right, in a session that is not signed in by that."""
    request.session.cycle_key()
    request.session[AWAITED_CODE] = {
        "user": user.pk,
        "password": user.get_session_auth_hash(),
        "until": (database_now() + CODE_AWAITED_FOR).timestamp(),
        "destination": destination,
    }


def awaited(request: HttpRequest) -> tuple[User, str] | None:
    """Who has lately given a password that is still theirs, and where they were going."""
    step = request.session.get(AWAITED_CODE)
    if not step or step["until"] < database_now().timestamp():
        return None
    user = User.objects.filter(pk=step["user"], is_active=True).first()
    if not user or user.get_session_auth_hash() != step["password"]:
        return None
    return user, step["destination"]
