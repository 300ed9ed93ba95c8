"""An OpenID provider, made of django-oauth-toolkit. Run as: oidc_server.py FOLDER PORT CALLBACK...

It signs in anyone who is in FOLDER/people.json, which maps each subject to their claims.
"""

import json
import sys
from pathlib import Path

import django
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings

FOLDER, PORT, CALLBACKS = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
KEY = rsa.generate_private_key(65537, 2048).private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)
APPS = ["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"]

settings.configure(
    SECRET_KEY="the provider's own",
    ALLOWED_HOSTS=["localhost", "127.0.0.1"],
    ROOT_URLCONF=__name__,
    LOGIN_URL="/login",
    INSTALLED_APPS=APPS,
    MIGRATION_MODULES={app.rpartition(".")[2]: None for app in APPS},
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / "db"}},
    SESSION_ENGINE="django.contrib.sessions.backends.signed_cookies",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_ISS_ENDPOINT": f"http://localhost:{PORT}",
        "OIDC_RSA_PRIVATE_KEY": KEY.decode(),
        "PKCE_REQUIRED": True,
        "SCOPES": dict.fromkeys(["openid", "profile", "email"], ""),
        "OAUTH2_VALIDATOR_CLASS": f"{__name__}.Validator",
    },
)
django.setup()

# ruff: noqa: E402 - These need Django to be set up.
from django.contrib import auth
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import include, path
from oauth2_provider.models import Application
from oauth2_provider.oauth2_validators import OAuth2Validator

FORM = """<!doctype html><link rel=icon href="data:,"><title>Provider</title>
<form method=post><label>Subject <input name=subject></label><button>Continue</button></form>"""


class Validator(OAuth2Validator):
    """Like a strict provider, it holds each client to the method that it was registered with."""

    oidc_claim_scope = None

    def _authenticate_basic_auth(self, request):
        accepted = super()._authenticate_basic_auth(request)
        return accepted and request.client.name != "client_secret_post"

    def _authenticate_request_body(self, request):
        accepted = super()._authenticate_request_body(request)
        return accepted and request.client.name == "client_secret_post"

    def get_additional_claims(self, request):
        claims = json.loads((FOLDER / "people.json").read_text())[request.user.username]
        return {"sub": request.user.username, **claims}


def login(request):
    if request.method != "POST":
        return HttpResponse(FORM)
    user, _ = auth.get_user_model().objects.get_or_create(username=request.POST["subject"])
    auth.login(request, user)
    return HttpResponseRedirect(request.GET["next"])


urlpatterns = [path("login", login), path("", include("oauth2_provider.urls"))]

call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
for client_id, secret, method in [
    ("tickwork", "the-client-secret", "client_secret_basic"),
    ("urn:basic", "a+b %41:é/=&€", "client_secret_basic"),
    ("urn:post", "a+b %41:é/=&€", "client_secret_post"),
]:
    Application.objects.create(
        name=method,
        client_id=client_id,
        client_secret=secret,
        client_type=Application.CLIENT_CONFIDENTIAL,
        authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
        algorithm=Application.RS256_ALGORITHM,
        redirect_uris=" ".join(CALLBACKS),
        skip_authorization=True,
    )
run(
    "127.0.0.1",
    PORT,
    get_wsgi_application(),
    threading=True,
    on_bind=lambda _port: print("The provider listens.", flush=True),
)
