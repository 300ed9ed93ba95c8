"""Putting all that is encrypted under the current key: projects' secrets, and users' TOTP."""

from settings import environment
from tickwork.core import encryption, needs, secrets, totp
from tickwork.core.database import transactional
from tickwork.core.errors import Conflict
from tickwork.core.models.access import Authenticator


@transactional
def rotate() -> secrets.Rotation:
    """All of it or none."""
    # Read first, because the next step may replace a generated key.
    plain = _unseal_all(list(Authenticator.objects.select_for_update().order_by("pk")))
    total, changed = secrets.rotate()
    current = [environment.secret_key()]
    outdated = [row for row in plain if totp.unseal(row, current) is None]
    for row in outdated:
        row.ciphertext = totp.seal(plain[row], row.user_id)
        row.save(update_fields=["ciphertext"])
    return secrets.Rotation(total + len(plain), changed + len(outdated))


def _unseal_all(rows: list[Authenticator]) -> dict[Authenticator, str]:
    keys = encryption.accepted_keys()
    plain = {row: secret for row in rows if (secret := totp.unseal(row, keys))}
    if lost := [row for row in rows if row not in plain]:
        shown = ", ".join(row.user.username for row in lost[: needs.NAMES_SHOWN])
        raise Conflict(
            f"Nothing was changed: {len(lost):,} of {len(rows):,} TOTP secrets cannot be decrypted "
            f"with TICKWORK_SECRET_KEY or its fallbacks, such as that of {shown}. Add the old key "
            "to TICKWORK_SECRET_KEY_FALLBACKS, or reset those users with: tickwork admin-link"
        )
    return plain
