"""Putting all that is encrypted under the current key: secrets, channels, ping keys and TOTP."""

from settings import environment
from tickwork.common.errors import Conflict
from tickwork.core.accounts import totp
from tickwork.core.alerts import destinations
from tickwork.core.db import encryption
from tickwork.core.db.database import transactional
from tickwork.core.definitions import needs, secrets
from tickwork.core.models import Channel, Watch
from tickwork.core.models.access import Authenticator
from tickwork.core.planning.watched_jobs import ping_keys
from tickwork.core.sql import bulk


@transactional
def rotate() -> secrets.Rotation:
    """All of it or none."""
    # Read first, because the next step may replace a generated key.
    plain = _unseal_all(list(Authenticator.objects.select_for_update().order_by("pk")))
    urls = _unseal_channels(list(Channel.objects.select_for_update().order_by("pk")))
    pings = _unseal_watches(list(Watch.objects.select_for_update().order_by("pk")))
    total, changed = secrets.rotate()
    current = [environment.secret_key()]
    outdated = [row for row in plain if totp.unseal(row, current) is None]
    for row in outdated:
        row.ciphertext = totp.seal(plain[row], row.user_id)
        row.save(update_fields=["ciphertext"])
    stale = [channel for channel in urls if destinations.unseal(channel, current) is None]
    for channel in stale:
        destinations.seal(channel, urls[channel])
        channel.save(update_fields=["ciphertext"])
    watches = [watch for watch in pings if ping_keys.unseal(watch, current) is None]
    for watch in watches:
        ping_keys.seal(watch, pings[watch])
    bulk.update(watches, ["ciphertext"])
    return secrets.Rotation(
        total + len(plain) + len(urls) + len(pings),
        changed + len(outdated) + len(stale) + len(watches),
    )


def _unseal_watches(rows: list[Watch]) -> dict[Watch, str]:
    keys = encryption.accepted_keys()
    plain = {row: key for row in rows if (key := ping_keys.unseal(row, keys))}
    if lost := [row.task for row in rows if row not in plain]:
        shown = ", ".join(f"{task.project.name}/{task.name}" for task in lost[: needs.NAMES_SHOWN])
        raise Conflict(
            f"Nothing was changed: {len(lost):,} of {len(rows):,} ping URLs cannot be decrypted "
            f"with TICKWORK_SECRET_KEY or its fallbacks, such as that of {shown}. Add the old key "
            "to TICKWORK_SECRET_KEY_FALLBACKS, or use: tickwork tasks replace-ping-url NAME"
        )
    return plain


def _unseal_channels(rows: list[Channel]) -> dict[Channel, destinations.Destination]:
    plain = {row: destination for row in rows if (destination := destinations.unseal(row))}
    if lost := [row for row in rows if row not in plain]:
        shown = ", ".join(f"{row.project.name}/{row.name}" for row in lost[: needs.NAMES_SHOWN])
        raise Conflict(
            f"Nothing was changed: {len(lost):,} of {len(rows):,} alert channels cannot be "
            f"decrypted with TICKWORK_SECRET_KEY or its fallbacks, such as {shown}. Add the old "
            "key to TICKWORK_SECRET_KEY_FALLBACKS, or set their URLs again."
        )
    return plain


def _unseal_all(rows: list[Authenticator]) -> dict[Authenticator, str]:
    keys = encryption.accepted_keys()
    plain = {row: secret for row in rows if (secret := totp.unseal(row, keys))}
    if lost := [row for row in rows if row not in plain]:
        shown = ", ".join(row.user.username for row in lost[: needs.NAMES_SHOWN])
        raise Conflict(
            f"Nothing was changed: {len(lost):,} of {len(rows):,} TOTP secrets cannot be decrypted "
            f"with TICKWORK_SECRET_KEY or its fallbacks, such as that of {shown}. Add the old key "
            "to TICKWORK_SECRET_KEY_FALLBACKS, or reset those users with: tickwork reset-link USER"
        )
    return plain
