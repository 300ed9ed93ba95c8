"""How the senders of webhooks prove that they know a secret, and name their deliveries."""

import base64
import binascii
import hashlib
import hmac
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

# Standard Webhooks signs the time, so that a request which was overheard soon is of no use.
TOLERANCE = 300
LONGEST_LABEL = 100

_PROOFS = {
    "x-hub-signature-256": "X-Hub-Signature-256",
    "webhook-signature": "webhook-signature",
    "x-gitlab-token": "X-Gitlab-Token",
    "authorization": "Authorization",
}
_IDS = ("webhook-id", "x-github-delivery", "idempotency-key")
_GITLAB_EVENT = "x-gitlab-event-uuid"


@dataclass(frozen=True)
class Delivery:
    headers: Mapping[str, str]  # Their names in lower case, and their bytes as Latin-1.
    body: bytes
    address: str

    def _header(self, name: str) -> bytes:
        return self.headers.get(name, "").encode("latin-1", errors="replace").strip()

    def proves(self, secret: str, now: datetime) -> bool:
        """One proof is enough: GitLab may send two, with a secret for each."""
        return any(
            hmac.compare_digest(given, expected)
            for key in {secret.encode(), secret.encode().strip()} - {b""}
            for given, expected in self._proofs(key, now)
        )

    def _proofs(self, secret: bytes, now: datetime) -> Iterator[tuple[bytes, bytes]]:
        if signature := self._header("x-hub-signature-256"):
            yield signature.lower(), b"sha256=" + _sign(secret, self.body).hex().encode()
        if token := self._header("x-gitlab-token"):
            yield token, secret
        scheme, _, token = self._header("authorization").partition(b" ")
        if scheme.lower() == b"bearer":
            yield token.strip(), secret
        if self._header("webhook-id") and self._is_timely(now):
            parts = self._header("webhook-id"), self._header("webhook-timestamp"), self.body
            for key in _standard_keys(secret):
                expected = b"v1," + base64.b64encode(_sign(key, b".".join(parts)))
                yield from ((each, expected) for each in self._header("webhook-signature").split())

    def _is_timely(self, now: datetime) -> bool:
        stamp = self._header("webhook-timestamp")
        return (
            stamp.isdigit() and len(stamp) < 12 and abs(int(stamp) - now.timestamp()) <= TOLERANCE
        )

    def why_unproven(self, now: datetime) -> str:
        """For the task's own project. The sender is told nothing."""
        if not (sent := [label for name, label in _PROOFS.items() if name in self.headers]):
            return "it had no signature or token"
        if "webhook-signature" in sent and not self._is_timely(now):
            return f"its webhook-timestamp was missing, or over {TOLERANCE // 60} minutes off"
        return f"its {' or '.join(sent)} did not match the secret"

    @property
    def key(self) -> str | None:
        """The same for each redelivery."""
        if given := self._first_of(*_IDS):
            return given
        # Before version 17.4 GitLab has only this, which the events that a webhook causes share.
        if event := self._first_of(_GITLAB_EVENT):
            return f"{event} {hashlib.sha256(self.body).hexdigest()}"
        return None

    @property
    def is_ping(self) -> bool:
        """GitHub sends one when a webhook is set up."""
        return self._first_of("x-github-event") == "ping"

    @property
    def details(self) -> dict[str, str]:
        found = {
            "delivery": self._first_of(*_IDS, _GITLAB_EVENT),
            "type": self._first_of("x-github-event", "x-gitlab-event"),
        }
        return {
            name: "".join(filter(str.isprintable, text[:LONGEST_LABEL]))
            for name, text in found.items()
            if text
        }

    @property
    def origin(self) -> str:
        return f"a delivery from {self.address}" if self.address else "a delivery"

    @property
    def summary(self) -> str:
        labels = [self.details[name] for name in ("type", "delivery") if name in self.details]
        return f"{self.origin} ({', '.join(labels)})" if labels else self.origin

    def _first_of(self, *names: str) -> str:
        return next(filter(None, (self.headers.get(name, "").strip() for name in names)), "")


def _sign(key: bytes, content: bytes) -> bytes:
    return hmac.digest(key, content, "sha256")


def _standard_keys(secret: bytes) -> Iterator[bytes]:
    """The key is written in Base64, after `whsec_`. Senders that take any text use just that."""
    yield secret
    text = secret.removeprefix(b"whsec_").rstrip(b"=")
    with suppress(binascii.Error):
        if key := base64.b64decode(text + b"=" * (-len(text) % 4), validate=True):
            yield key
