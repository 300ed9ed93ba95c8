"""The settings that only the web role uses. Every role loads them, so they import little."""

import re
import sys

from settings import environment, sign_in
from settings.pages import *  # noqa: F403
from settings.pages import PAGE_APPS, PAGE_MIDDLEWARE

WEB_APPS = ["webui", "django.contrib.sessions", "django.contrib.staticfiles", *PAGE_APPS]

# All of these run in the request's own thread, so none may be asynchronous only.
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "webui.server.health.health_check",
    "django.middleware.common.CommonMiddleware",
    "webui.server.origins.note_origin",
    "webui.server.failures.FailureMiddleware",
    "webui.server.once.once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *PAGE_MIDDLEWARE,
]

ROOT_URLCONF = "settings.urls"
APPEND_SLASH = False
TICKWORK_PUBLIC_PATH = environment.public_path()

# Static files are served from the installed packages, so there is nothing to collect.
SERVESTATIC_STATIC_PREFIX = "/static/"
STATIC_URL = TICKWORK_PUBLIC_PATH + SERVESTATIC_STATIC_PREFIX
SERVESTATIC_USE_FINDERS = True

# `tickwork web` replaces these with the names for the address that it is bound to.
ALLOWED_HOSTS = environment.allowed_hosts()

TICKWORK_AGENT_TIMING = environment.agent_timing()
TICKWORK_TRUSTED_PROXIES = sign_in.trusted_proxies()
TICKWORK_OIDC = sign_in.oidc()

# allauth is slow to import, so a role that signs nobody in through a provider goes without.
_command = "".join(sys.argv[1:2])
if _command not in ("trigger", "monitor", "worker") and (_command != "web" or TICKWORK_OIDC):
    WEB_APPS += ["allauth.account", "allauth.socialaccount"]
    MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
    SOCIALACCOUNT_ADAPTER = "webui.pages.auth.oidc.Outcomes"
    SOCIALACCOUNT_REQUESTS_TIMEOUT = 10
    # MySQL lacks the conditional constraints of allauth's e-mail table, which stays empty.
    SILENCED_SYSTEM_CHECKS = ["models.W036"]

# Cookies ignore ports, so Django's usual name would sign out of another site on the same host.
SESSION_COOKIE_NAME = environment.cookie_name("tickwork_session")
CSRF_COOKIE_NAME = environment.cookie_name("csrftoken")
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{TICKWORK_PUBLIC_PATH}/"
MESSAGE_STORAGE = "webui.http.cookies.MessageStorage"

if _public := environment.public_url():
    # As a browser writes it: in lower case, and without the scheme's usual port.
    _usual_port = ":443" if _public.scheme == "https" else ":80"
    CSRF_TRUSTED_ORIGINS = [
        f"{_public.scheme}://{_public.netloc.lower().removesuffix(_usual_port)}"
    ]
    if _public.scheme == "https":
        SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
        SECURE_SSL_REDIRECT = True
        SECURE_SSL_HOST = _public.netloc
        # Programs ask a node directly. A token has been sent by the time of a redirect, and a
        # client that followed one would turn its POST into a GET.
        _top = re.escape(f"{TICKWORK_PUBLIC_PATH}/".lstrip("/"))
        SECURE_REDIRECT_EXEMPT = [rf"^{_top}(healthz$|metrics$|api/)"]
    # HSTS would bind the other programs of a shared host as well.
    if _public.scheme == "https" and not TICKWORK_PUBLIC_PATH:
        # Less than the year that browsers' preload lists ask for, so it binds nobody for good.
        SECURE_HSTS_SECONDS = 180 * 24 * 3600
        SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
