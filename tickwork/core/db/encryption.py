"""Text encrypted with AES-256-GCM, under keys derived from TICKWORK_SECRET_KEY.

The stored form is `v1:` and then, in Base64, a random nonce, the ciphertext and its tag.
"""

import base64
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from settings import environment

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_VERSION = "v1:"
_NONCE_BYTES = 12


def accepted_keys() -> list[str]:
    """Not Django's copies: a generated key may be replaced while the roles run."""
    return [environment.secret_key(), *environment.secret_key_fallbacks()]


def label_of_secret(project_id: int, name: str) -> str:
    return f"secret/{project_id}/{name}"


def encrypt(text: str, key: str, label: str) -> str:
    """The result decrypts only with the same label, so it cannot be passed off as another."""
    nonce = os.urandom(_NONCE_BYTES)
    sealed = _cipher(key).encrypt(nonce, text.encode(), label.encode())
    return _VERSION + base64.b64encode(nonce + sealed).decode()


def decrypt(stored: str, keys: Iterable[str], label: str) -> str | None:
    """None if no key fits, or the stored text is damaged."""
    from cryptography.exceptions import InvalidTag

    for key in keys:
        with suppress(InvalidTag, ValueError):
            data = base64.b64decode(stored.removeprefix(_VERSION))
            nonce, sealed = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
            return _cipher(key).decrypt(nonce, sealed, label.encode()).decode()
    return None


def _cipher(key: str) -> "AESGCM":
    # Imported late, so that a role pays for the library only once it meets a secret.
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    derivation = HKDF(SHA256(), length=32, salt=None, info=b"tickwork encryption v1")
    return AESGCM(derivation.derive(os.fsencode(key)))
