"""The routes that belong to no project: the later steps of signing in, and one's own account."""

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from webui.pages.auth import accounts, own_account


@never_cache
@require_GET
def single_sign_on(request: HttpRequest, *, is_back: bool) -> HttpResponse:
    if not settings.TICKWORK_OIDC:
        raise Http404
    from webui.pages.auth import oidc  # Without a provider, allauth is not loaded.

    return oidc.finish(request) if is_back else oidc.start(request)


OPEN_TO_ALL = [
    path("login/code", accounts.ask_code, name="sign_in_code"),
    path("login/sso", single_sign_on, {"is_back": False}, name="sso"),
    path("login/sso/callback", single_sign_on, {"is_back": True}, name="sso_callback"),
]
FOR_ANY_USER = [
    path("account", own_account.account, name="account"),
    path("account/password", own_account.change_password, name="change_password"),
    path("account/two-step", own_account.two_step, name="two_step"),
]

urlpatterns = [*OPEN_TO_ALL, *FOR_ANY_USER]
