"""The secret part of a ping URL. A ping finds it by its digest, and a page decrypts it."""

from uuid import uuid4

from settings import environment
from tickwork.common.digests import digest
from tickwork.core.db import encryption
from tickwork.core.models import Watch


def generate() -> str:
    """A UUID, as some of Healthchecks' clients take nothing else."""
    return str(uuid4())


def seal(watch: Watch, key: str) -> None:
    """In memory."""
    watch.key_digest = digest(key)
    watch.ciphertext = encryption.encrypt(key, environment.secret_key(), _label(watch))


def unseal(watch: Watch, secret_keys: list[str] | None = None) -> str | None:
    """None if the secret key has been lost. The job's pings are taken all the same."""
    secret_keys = secret_keys or encryption.accepted_keys()
    return encryption.decrypt(watch.ciphertext, secret_keys, _label(watch))


def _label(watch: Watch) -> str:
    return f"ping/{watch.key_digest}"
