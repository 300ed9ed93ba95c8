"""The second factor of a local account: an app's codes (RFC 6238), or a recovery code."""

import base64
import re
import secrets
from datetime import datetime
from typing import TYPE_CHECKING

from django.contrib.auth.models import User

from settings import environment
from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.accounts import throttle
from tickwork.core.audit import audit
from tickwork.core.db import encryption
from tickwork.core.db.database import transactional
from tickwork.core.models.access import Authenticator, RecoveryCode

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.twofactor.totp import TOTP

PERIOD, DIGITS, RECOVERY_CODES = 30, 6, 10
WRONG_CODE = "That code is wrong, or was used already."
UNREADABLE = "This node lacks the key that checks codes from your app. Use a recovery code."


def is_on(user: User) -> bool:
    return Authenticator.objects.filter(user=user).exists()


def recovery_codes_left(user: User) -> int:
    return RecoveryCode.objects.filter(authenticator__user=user).count()


def new_secret() -> str:
    return base64.b32encode(secrets.token_bytes(20)).decode()


def is_secret(text: str) -> bool:
    return bool(re.fullmatch("[A-Z2-7]{32}", text))


def setup_uri(user: User, secret: str) -> str:
    return _generator(secret).get_provisioning_uri(user.username, "Tickwork")


@transactional
def turn_on(user: User, secret: str, code: str, now: datetime) -> list[str]:
    """The code proves that the app has the secret. Returns the recovery codes."""
    if (step := _step_of(_plain(code), secret, now)) is None:
        raise Invalid({"code": "That code is wrong. Check that your device has the right time."})
    fields = {"ciphertext": seal(secret, user.pk), "used_step": step}
    if not Authenticator.objects.get_or_create(user=user, defaults=fields)[1]:
        raise Conflict("Two-step sign-in is on already.")
    audit.record("totp.enable", user.username, by=user.username)
    return _issue_recovery_codes(user)


@transactional
def turn_off(user: User, *, by: str = "") -> None:
    if Authenticator.objects.filter(user=user).delete()[0]:
        audit.record("totp.disable", user.username, by=by)


@transactional
def renew_recovery_codes(user: User) -> list[str]:
    audit.record("recovery_codes.renew", user.username, by=user.username)
    return _issue_recovery_codes(user)


def confirm(user: User, code: str, now: datetime) -> None:
    """Use up a code of either kind. May raise `Invalid` or `Throttled`."""
    allowance = throttle.for_codes(user.username)
    if not throttle.guess([allowance], lambda: _use(user, _plain(code), now), now):
        raise Invalid({"code": WRONG_CODE})


def seal(secret: str, user_id: int) -> str:
    return encryption.encrypt(secret, environment.secret_key(), f"totp/{user_id}")


def unseal(authenticator: Authenticator, keys: list[str]) -> str | None:
    return encryption.decrypt(authenticator.ciphertext, keys, f"totp/{authenticator.user_id}")


def _issue_recovery_codes(user: User) -> list[str]:
    if not (authenticator := Authenticator.objects.select_for_update().filter(user=user).first()):
        raise Conflict("Two-step sign-in is off.")
    # With 80 bits each, a quick digest is enough to protect them.
    codes = [new_secret()[:16].lower() for _ in range(RECOVERY_CODES)]
    authenticator.recovery_codes.all().delete()
    RecoveryCode.objects.bulk_create(
        RecoveryCode(authenticator=authenticator, digest=digest(code)) for code in codes
    )
    return ["-".join(re.findall("....", code)) for code in codes]


@transactional
def _use(user: User, code: str, now: datetime) -> bool:
    if not (authenticator := Authenticator.objects.select_for_update().filter(user=user).first()):
        return False
    if len(code) != DIGITS:
        used, _ = authenticator.recovery_codes.filter(digest=digest(code)).delete()
        if used:
            audit.record("recovery_codes.use", user.username, by=user.username)
        return used > 0
    if (secret := unseal(authenticator, encryption.accepted_keys())) is None:
        raise Invalid({"code": UNREADABLE})
    step = _step_of(code, secret, now)
    if step is None or step <= authenticator.used_step:
        return False
    authenticator.used_step = step
    authenticator.save(update_fields=["used_step"])
    return True


def _plain(code: str) -> str:
    return re.sub(r"[\s-]", "", code).lower()


def _step_of(code: str, secret: str, now: datetime) -> int | None:
    """The period that the code is of. A device's clock may be off by one."""
    present, generator = int(now.timestamp()) // PERIOD, _generator(secret)
    for step in (present + 1, present, present - 1):
        if secrets.compare_digest(generator.generate(step * PERIOD), code.encode(errors="replace")):
            return step
    return None


def _generator(secret: str) -> "TOTP":
    # Imported late, like the cipher. Many apps know no other hash than SHA-1.
    from cryptography.hazmat.primitives.hashes import SHA1
    from cryptography.hazmat.primitives.twofactor.totp import TOTP

    return TOTP(base64.b32decode(secret), DIGITS, SHA1(), PERIOD)
