"""Making a service that keeps incidents open one under Tickwork's key, and close it by that key.

Left alone, Apprise gives each message a new incident, or all messages the same one.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import quote

from apprise import NotifyType

# By the service's name, the attribute in which its plugin keeps the key.
_KEY_ATTRIBUTES = {
    "FireHydrant": "dedup",
    "GoAlert": "dedup",
    "ilert": "dedup",
    "incident.io": "dedup",
    "OpsiMate": "dedup",
    "Pager Duty": "dedup",
    "PagerTree": "thirdparty",
    "SIGNL4": "external_id",
    "Splunk On-Call": "entity_id",
    "Squadcast": "dedup",
}
_WITH_ALIASES = ("Jira", "Opsgenie")


def each_incident(service: Any, keys: Sequence[str]) -> Iterator[None]:
    """Set the service up for each send. A key that its URL gives is left as it is."""
    name = str(service.service_name)
    if name in _WITH_ALIASES:
        _close_by_alias(service)
        # An alias becomes part of a path.
        attribute, keys = "alias", [key.replace("/", "-") for key in keys]
    else:
        attribute = _KEY_ATTRIBUTES.get(name, "")
    if not attribute or _has_own_key(service, attribute):
        yield
        return
    if service.action == service.template_args["action"]["default"]:
        service.action = "map"  # A recovery closes, and any other message opens.
    for key in keys:
        setattr(service, attribute, key)
        yield


def _has_own_key(service: Any, attribute: str) -> bool:
    key = getattr(service, attribute)
    if attribute == "entity_id":  # This plugin fills in a default.
        return bool(key != f"{service.app_id}/{service.routing_key}")
    return bool(key)


def _close_by_alias(service: Any) -> None:
    """The plugin closes only the ids that it has stored, and a sender stores nothing."""
    fetch: Callable[..., object] = service._fetch

    def by_alias(method: object, url: str, payload: object, params: object = None) -> object:
        return fetch(method, url, payload, params and {"identifierType": "alias"})

    service._fetch = by_alias
    service.store.get = lambda *_: [quote(service.alias, safe="")]
    # A second request with the same alias would add no responder.
    service.batch_size = service.default_batch_size
    # A test message has no open alert to be a note on.
    if service.mapping[NotifyType.INFO] == "note":
        service.mapping[NotifyType.INFO] = "new"
