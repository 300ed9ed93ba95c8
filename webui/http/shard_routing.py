"""How shards that share one address tell their requests and their cookies apart."""

import re
from urllib.parse import quote

from django.conf import settings

from webui.http.handlers import Scope

# The shards that have had a relayed request, or will get it from an earlier one: so it cannot loop.
ASKED = b"tickwork-shards-asked"

_NAMED = re.compile(rb"shard=([0-9]{1,2})")
_AS_THEY_ARE = "%/:?&=+,;@!$'()*[]"


def adopt(number: int) -> None:
    """Serve as this shard. A browser sends all shards the same cookies, so each names its own."""
    settings.TICKWORK_SHARD = number
    settings.SESSION_COOKIE_NAME = cookie_name(settings.SESSION_COOKIE_NAME)
    settings.CSRF_COOKIE_NAME = cookie_name(settings.CSRF_COOKIE_NAME)


def own_number() -> int:
    return settings.TICKWORK_SHARD or 0


def cookie_name(usual: str) -> str:
    return f"{usual}_{number}" if (number := own_number()) else usual


def without_number(scope: Scope) -> tuple[Scope, int | None]:
    """`?shard=N` overrules the proxy's choice, and is hidden from views."""
    if b"shard=" not in scope["query_string"]:
        return scope, None
    parts = scope["query_string"].split(b"&")
    numbers = [int(named[1]) for named in map(_NAMED.fullmatch, parts) if named]
    rest = b"&".join(part for part in parts if not _NAMED.fullmatch(part))
    return {**scope, "query_string": rest}, next(iter(numbers), None)


def target_at(scope: Scope, number: int) -> str:
    """The request's path and query, for that shard."""
    query = b"&".join(filter(None, [b"shard=%d" % number, scope["query_string"]]))
    return quote(scope["raw_path"] + b"?" + query, _AS_THEY_ARE)


def already_asked(scope: Scope) -> set[int]:
    listed = b",".join(value for name, value in scope["headers"] if name == ASKED)
    return set(map(int, re.findall(rb"[0-9]{1,2}", listed)))
