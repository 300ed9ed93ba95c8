"""Single sign-on. allauth speaks the protocol; who gets in, and as what, is the core's to say.

Only a process that has allauth among its apps can import this.
"""

import logging
from datetime import timedelta
from typing import Any, NoReturn, cast
from urllib.parse import quote

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthProcess
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from settings import environment
from settings.sign_in import Oidc
from tickwork.core.accounts import identities
from webui.http import public_path
from webui.pages.auth import logins
from webui.pages.layout import own_page

logger = logging.getLogger(__name__)

# No answer is an OSError, and one of the wrong shape any of the others.
PROVIDER_FAULTS = (OSError, ValueError, LookupError, TypeError, AttributeError)
STALE = "This sign-in took too long, was used already, or began in another browser."
DECLINED = "The sign-in was cancelled or refused at the provider."
BROKEN = "The provider gave no answer that Tickwork can use. The log of the web node says why."


def start(request: HttpRequest) -> HttpResponse:
    destination = own_page(request.GET.get("next", ""))
    provider = _Provider(request)
    try:
        # Left to itself, allauth would take more parameters and scopes from the query.
        onward: HttpResponse = provider.redirect(request, AuthProcess.LOGIN, destination)
    except PROVIDER_FAULTS as fault:
        return _broken(request, fault)
    return onward


def finish(request: HttpRequest) -> HttpResponse:
    try:
        page: HttpResponse = OAuth2CallbackView.adapter_view(_Endpoints(request))(request)
    except PROVIDER_FAULTS as fault:
        return _broken(request, fault)
    return page


class Outcomes(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Both hooks answer at once, so allauth never gets to its own sign-up or account linking."""

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> NoReturn:
        claims = _claims(sociallogin.account.extra_data)
        groups = _groups(claims, _oidc().groups_claim)
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        person = identities.Person(_oidc().issuer, str(claims["sub"]), name, groups)
        if user := identities.admit(person, _oidc().roles):
            lasting = timedelta(seconds=_oidc().max_session)
            page = logins.begin(request, user, sociallogin.state["next"], lasting=lasting)
        else:
            logins.report_failure(request, name)
            context = {"person": person, "claim": _oidc().groups_claim}
            page = render(request, "accounts/no_role.html", context, status=403)
        raise ImmediateHttpResponse(page)

    def on_authentication_error(
        self, request: HttpRequest, _provider: object, **details: Any
    ) -> NoReturn:
        if "state" not in details["extra_context"]:
            page = _failed(request, STALE, 400)
        elif request.GET.get("error") == "access_denied":
            page = _failed(request, DECLINED, 403)
        else:
            said = [request.GET.get(part) for part in ("error", "error_description")]
            page = _broken(request, details["exception"] or said)
        raise ImmediateHttpResponse(page)


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    def __init__(self, request: HttpRequest) -> None:
        oidc = _oidc()
        options = {"server_url": oidc.issuer, "scope": oidc.scopes, "oauth_pkce_enabled": True}
        client = {"client_id": oidc.client_id, "secret": oidc.client_secret, "settings": options}
        super().__init__(request, SocialApp(provider=self.id, provider_id="sso", **client))

    def get_oauth2_adapter(self, request: HttpRequest) -> "_Endpoints":
        return _Endpoints(request)


class _Endpoints(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, "sso")

    def get_provider(self) -> _Provider:
        return _Provider(self.request)

    def get_access_token_data(
        self, request: HttpRequest, app: SocialApp, client: OAuth2Client, **options: Any
    ) -> Any:
        """A provider lists the ways to send a secret, but not the one that this client must use.

        It authenticates the client before it redeems the code, so each way can be tried.
        """
        connection.close()  # MySQL would hang up on it while a slow provider answers.
        refusals = []
        for way in self._ways_to_authenticate(app):
            client.basic_auth, client.consumer_key, client.consumer_secret = way
            try:
                return super().get_access_token_data(request, app, client, **options)
            except OAuth2Error as refusal:
                if "invalid_grant" in str(refusal):  # The client was accepted, but not the code.
                    raise
                refusals.append(str(refusal))
        raise OAuth2Error(*dict.fromkeys(refusals))

    def _ways_to_authenticate(self, app: SocialApp) -> list[tuple[bool, bytes, bytes]]:
        """Each is whether to use Basic, with the id and the secret to send."""
        plain = app.client_id.encode(), app.secret.encode()
        # RFC 6749, 2.3.1 has both percent-encoded for Basic. Not every provider decodes them.
        encoded = quote(plain[0], safe="").encode(), quote(plain[1], safe="").encode()
        basic, in_body = list(dict.fromkeys([(True, *encoded), (True, *plain)])), [(False, *plain)]
        listed = self.openid_config.get("token_endpoint_auth_methods_supported")
        return (
            in_body + basic if listed and "client_secret_basic" not in listed else basic + in_body
        )

    def get_callback_url(self, request: HttpRequest, _app: SocialApp) -> str:
        path = reverse("sso_callback")
        if environment.public_url():  # A proxy may have changed the Host header.
            return environment.console_url().removesuffix(public_path.of("")) + path
        return request.build_absolute_uri(path)


def _oidc() -> Oidc:
    return cast(Oidc, settings.TICKWORK_OIDC)


def _claims(answers: dict[str, Any]) -> dict[str, Any]:
    """Providers differ in which of their two answers carries the groups."""
    if not (token := answers.get("id_token")):
        raise OAuth2Error("There is no ID token.")
    # The standard asks for both of these checks, and allauth makes neither.
    if token["iss"].rstrip("/") != _oidc().issuer:
        raise OAuth2Error(f"The issuer is {token['iss']}, which is not TICKWORK_OIDC_ISSUER.")
    if not token["sub"] or answers["userinfo"]["sub"] != token["sub"]:
        raise OAuth2Error("The ID token and the user info are not about one subject.")
    return {**token, **answers["userinfo"]}


def _groups(claims: dict[str, Any], name: str) -> list[str]:
    """A claim's own name may have dots. Otherwise they lead into nested claims."""
    found: Any = claims
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    listed = found if isinstance(found, list | dict) else [found]
    return [group for group in listed if isinstance(group, str)]


def _broken(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on through %s failed: %.500r", _oidc().issuer, cause)
    return _failed(request, BROKEN, 502)


def _failed(request: HttpRequest, why: str, status: int) -> HttpResponse:
    logins.report_failure(request, "")
    return render(request, "accounts/sso_failed.html", {"why": why}, status=status)
