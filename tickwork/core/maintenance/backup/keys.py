"""The keys that a backup's encrypted values need. It holds a proof of each, and never the key."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from django.db.models import Model

from settings import environment
from tickwork.core.accounts import totp
from tickwork.core.alerts import destinations
from tickwork.core.db import encryption
from tickwork.core.db.database import transactional
from tickwork.core.definitions import secrets
from tickwork.core.maintenance.backup.archive import KeyUse
from tickwork.core.models import Channel, Secret, Watch
from tickwork.core.models.access import Authenticator
from tickwork.core.planning.watched_jobs import ping_keys

_PROOF = "backup"


class _Kind(NamedTuple):
    unseal: Callable[[Any, list[str]], Any]
    seal: Callable[[Any, Any], None]


def _seal_secret(row: Secret, value: str) -> None:
    label = encryption.label_of_secret(row.project_id, row.name)
    row.ciphertext = encryption.encrypt(value, environment.secret_key(), label)


def _seal_authenticator(row: Authenticator, value: str) -> None:
    row.ciphertext = totp.seal(value, row.user_id)


KINDS: dict[type[Model], _Kind] = {
    Secret: _Kind(secrets.decrypt, _seal_secret),
    Authenticator: _Kind(totp.unseal, _seal_authenticator),
    Channel: _Kind(destinations.unseal, destinations.seal),
    Watch: _Kind(ping_keys.unseal, ping_keys.seal),
}


def in_use(among: Iterable[Model] | None = None) -> tuple[list[KeyUse], int]:
    """By these rows, or by all. And how many values none of this installation's keys decrypts."""
    keys = encryption.accepted_keys()
    rows = _encrypted() if among is None else ((row, KINDS[type(row)]) for row in among)
    uses = Counter(
        next((key for key in keys if kind.unseal(row, [key]) is not None), "") for row, kind in rows
    )
    unreadable = uses.pop("", 0)
    proofs = {key: encryption.encrypt(_PROOF, key, _PROOF) for key in uses}
    return [KeyUse(proof=proofs[key], values=count) for key, count in uses.items()], unreadable


def locked_out(uses: Sequence[KeyUse], keys: list[str]) -> int:
    """How many values need a key that is not among these."""
    return sum(use.values for use in uses if encryption.decrypt(use.proof, keys, _PROOF) is None)


@transactional
def adopt(keys: list[str]) -> int:
    """Put all that these keys decrypt under the current one; return how many values are left.

    Unlike a rotation it keeps a generated key, of which the operator may have the only copy.
    """
    current, unreadable = [environment.secret_key()], 0
    for row, kind in _encrypted():
        if (value := kind.unseal(row, keys)) is None:
            unreadable += 1
        elif kind.unseal(row, current) is None:
            kind.seal(row, value)
            row.save(update_fields=["ciphertext"])
    return unreadable


def _encrypted() -> Iterator[tuple[Model, _Kind]]:
    for model, kind in KINDS.items():
        for row in model._default_manager.order_by("pk"):
            yield row, kind
