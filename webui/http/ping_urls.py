"""A watched job's secret URL, for the API and the console alike."""

from django.http import HttpRequest

from tickwork.core.models import Watch
from tickwork.core.planning.watched_jobs import ping_keys
from webui.http.addresses import own_address

PREFIX = "/ping/"


def of(request: HttpRequest, project: str, key: str) -> str:
    """It names the project, by which a proxy or a forward finds the shard."""
    return f"{own_address(request)}{PREFIX}{project}/{key}"


def of_watch(request: HttpRequest, project: str, watch: Watch) -> str | None:
    """None if it cannot be decrypted."""
    key = ping_keys.unseal(watch)
    return key and of(request, project, key)
