"""Signing in and out, and the one-time link."""

from typing import Any

from django.contrib import auth
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import AnonymousUser, User
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from tickwork.core import access
from tickwork.core.actors import Actor
from tickwork.core.errors import Invalid, NotFound
from webui.pages.controls import Control, boxes

USERNAME = Control("username", "User name", autocomplete="username")
PASSWORD = Control("password", "Password", kind="password", autocomplete="current-password")
NEW_PASSWORD = Control(
    "password",
    "Password",
    "At least 8 characters, and not a common one.",
    kind="password",
    autocomplete="new-password",
)


def actor_of(user: AbstractBaseUser | AnonymousUser) -> Actor | None:
    return Actor.of_user(user) if isinstance(user, User) and user.is_active else None


class SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "The user name or the password is wrong."}


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **extra: Any) -> dict[str, Any]:
        context = super().get_context_data(**extra)
        problems = {field: " ".join(errors) for field, errors in context["form"].errors.items()}
        typed = {"username": self.request.POST.get("username", "")}
        return context | {"boxes": boxes([USERNAME, PASSWORD], typed, problems)}


sign_out = LogoutView.as_view()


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
            auth.login(request, user)
            return redirect("tasks")
    fields = boxes([USERNAME, NEW_PASSWORD], {"username": username}, problems)
    context = {"boxes": fields, "has_admin": access.has_admin()}
    return render(request, "accounts/setup.html", context)


def _dead_link(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/dead_link.html", status=404)
