"""Signing in with a password and perhaps a code, signing out, and the one-time link."""

from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView, RedirectURLMixin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from tickwork.common.errors import Invalid, NotFound
from tickwork.core.accounts import access, throttle, totp
from tickwork.core.db.clock import database_now
from webui.http import public_path
from webui.pages.auth import logins
from webui.pages.forms.controls import Control, boxes

USERNAME = Control("username", "User name", autocomplete="username")
PASSWORD = Control("password", "Password", kind="password", autocomplete="current-password")
NEW_PASSWORD = Control(
    "password",
    "Password",
    "At least 8 characters, and not a common one.",
    kind="password",
    autocomplete="new-password",
)
CODE = Control(
    "code",
    "Code",
    "The 6 digits in your authenticator app, or a recovery code.",
    code=True,
    autocomplete="one-time-code",
)


def too_many_tries(page: HttpResponse, refusal: throttle.Throttled) -> HttpResponse:
    page.status_code, page["Retry-After"] = 429, refusal.seconds
    return page


class SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "The user name or the password is wrong."}
    request: HttpRequest
    throttled: throttle.Throttled | None = None

    def clean(self) -> dict[str, Any]:
        typed = self.cleaned_data
        if self.errors:
            return typed

        def is_right() -> bool:
            self.user_cache = auth.authenticate(self.request, **typed)
            return self.user_cache is not None

        allowances = logins.allowances(self.request, typed["username"])
        try:
            if throttle.guess(allowances, is_right, database_now()):
                return typed
        except throttle.Throttled as refusal:
            self.throttled = refusal
            logins.report_failure(self.request, typed["username"])
            raise ValidationError(str(refusal)) from None
        raise self.get_invalid_login_error()


class _StayingInside(RedirectURLMixin):
    def get_redirect_url(self, *arguments: Any, **named: Any) -> str:
        url = super().get_redirect_url(*arguments, **named)
        return url if public_path.contains(url) else ""


class SignIn(_StayingInside, LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **extra: Any) -> dict[str, Any]:
        context = super().get_context_data(**extra)
        problems = {field: " ".join(errors) for field, errors in context["form"].errors.items()}
        typed = {"username": self.request.POST.get("username", "")}
        return context | {
            "boxes": boxes([USERNAME, PASSWORD], typed, problems),
            "has_admin": access.has_admin(),
            "sso_label": settings.TICKWORK_OIDC and settings.TICKWORK_OIDC.label,
        }

    def form_valid(self, form: Any) -> HttpResponse:
        user = form.get_user()
        if not totp.is_on(user):
            return logins.begin(self.request, user, self.get_success_url())
        logins.await_code(self.request, user, self.get_success_url())
        return redirect("sign_in_code")

    def form_invalid(self, form: Any) -> HttpResponse:
        page = super().form_invalid(form)
        return too_many_tries(page, form.throttled) if form.throttled else page


@never_cache
@sensitive_post_parameters("code")
@require_http_methods(["GET", "HEAD", "POST"])
def ask_code(request: HttpRequest) -> HttpResponse:
    if not (awaited := logins.awaited(request)):
        return redirect("sign_in")
    user, destination = awaited
    if request.method != "POST":
        return _code_page(request, {})
    try:
        totp.confirm(user, request.POST.get("code", ""), database_now())
    except Invalid as refusal:
        page = _code_page(request, refusal.problems)
    except throttle.Throttled as refusal:
        page = too_many_tries(_code_page(request, {"code": str(refusal)}), refusal)
    else:
        return logins.begin(request, user, destination)
    logins.report_failure(request, user.username)
    return page


def _code_page(request: HttpRequest, problems: dict[str, str]) -> HttpResponse:
    return render(request, "accounts/code.html", {"boxes": boxes([CODE], {}, problems)})


class _SignOut(_StayingInside, LogoutView):
    pass


sign_out = _SignOut.as_view()


@never_cache
@sensitive_post_parameters("password")
@require_http_methods(["GET", "HEAD", "POST"])
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    if not access.is_admin_link(secret):
        return _dead_link(request)
    username, problems = request.POST.get("username", "").strip(), {}
    if request.method == "POST":
        password = request.POST.get("password", "")
        try:
            user = access.redeem_admin_link(secret, username=username, password=password)
        except Invalid as refusal:
            problems = refusal.problems
        except NotFound:
            return _dead_link(request)
        else:
            return logins.begin(request, user, public_path.of("/tasks"))
    fields = boxes([USERNAME, NEW_PASSWORD], {"username": username}, problems)
    context = {"boxes": fields, "has_admin": access.has_admin()}
    return render(request, "accounts/setup.html", context)


def _dead_link(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/dead_link.html", status=404)
