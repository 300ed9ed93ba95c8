"""The settings of signing in: trusted proxies, and single sign-on."""

import re
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.parse import unquote

from django.core.exceptions import ImproperlyConfigured

from settings import environment
from settings.environment import variable

SUPERUSER = "superuser"
ROLES_EXAMPLE = "ops=superuser,billing-team=billing:editor"
_REQUIRED = ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "ROLES")
_PROJECT_ROLE = re.compile(r"([A-Za-z0-9][\w.-]*):(viewer|operator|editor|admin)", re.ASCII)
_ANOTHER_ENTRY = re.compile(rf"=\s*({SUPERUSER}|{_PROJECT_ROLE.pattern})\b")


@dataclass(frozen=True)
class GroupRole:
    """What the members of one of the provider's groups are given."""

    group: str
    project: str | None  # None for a superuser.
    role: str


@dataclass(frozen=True)
class Oidc:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    label: str
    scopes: list[str]
    groups_claim: str
    roles: list[GroupRole]
    max_session: float


def trusted_proxies() -> list[IPv4Network | IPv6Network]:
    name = "TICKWORK_TRUSTED_PROXIES"
    try:
        return [ip_network(entry) for entry in _entries(name)]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name} must list addresses or ranges, as in 127.0.0.1,10.0.8.0/24, but {error}."
        ) from None


def oidc() -> Oidc | None:
    names = [f"TICKWORK_OIDC_{name}" for name in _REQUIRED]
    missing = [name for name in names if not _entries(name)]
    if missing == names:
        return None
    if missing:
        raise ImproperlyConfigured(f"Single sign-on also needs {' and '.join(missing)}.")
    scopes = variable("TICKWORK_OIDC_SCOPES").replace(",", " ").split() or ["profile", "email"]
    return Oidc(
        issuer=_issuer(),
        client_id=variable("TICKWORK_OIDC_CLIENT_ID"),
        client_secret=variable("TICKWORK_OIDC_CLIENT_SECRET"),
        label=variable("TICKWORK_OIDC_LABEL") or "Use single sign-on",
        scopes=sorted({"openid", *scopes}),
        groups_claim=variable("TICKWORK_OIDC_GROUPS_CLAIM") or "groups",
        roles=[_group_role(entry) for entry in _entries("TICKWORK_OIDC_ROLES")],
        max_session=environment.seconds("TICKWORK_OIDC_MAX_SESSION", 8 * 3600),
    )


def _entries(name: str) -> list[str]:
    return [entry.strip() for entry in variable(name).split(",") if entry.strip()]


def _issuer() -> str:
    name, example = "TICKWORK_OIDC_ISSUER", "https://login.example.com/realms/staff"
    url = environment.url_setting(name, ("https", "http"), example)
    if not url or url.query or "@" in url.netloc or "/.well-known/" in url.path:
        raise ImproperlyConfigured(f"{name} must be the issuer alone, as in {example}")
    if url.scheme == "http" and url.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise ImproperlyConfigured(f"{name} must use https, unless the provider is on loopback.")
    return url.geturl().rstrip("/")


def _group_role(entry: str) -> GroupRole:
    group, _, given = (part.strip() for part in entry.rpartition("="))
    if _ANOTHER_ENTRY.search(group):  # A comma was forgotten.
        group = ""
    if group and given == SUPERUSER:
        return GroupRole(unquote(group), None, SUPERUSER)
    if group and (match := _PROJECT_ROLE.fullmatch(given)):
        return GroupRole(unquote(group), match[1], match[2])
    raise ImproperlyConfigured(
        f"TICKWORK_OIDC_ROLES must look like {ROLES_EXAMPLE}, but has {entry!r}. "
        "The roles are viewer, operator, editor and admin. Write a comma in a group's name as %2C."
    )
