"""Limits on guessing passwords and codes. The database counts, so they hold across web nodes."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from ipaddress import ip_network
from typing import NamedTuple

from django.db.models import F

from tickwork.common.digests import digest
from tickwork.common.errors import TickworkError
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models.access import Guesses

WINDOW = timedelta(minutes=15)
PASSWORDS_PER_ACCOUNT, PASSWORDS_PER_ADDRESS, CODES_PER_ACCOUNT = 10, 50, 5


class Throttled(TickworkError):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = math.ceil(wait.total_seconds())
        minutes = math.ceil(self.seconds / 60)
        when = "a minute" if minutes == 1 else f"{minutes} minutes"
        super().__init__(f"There have been too many wrong tries. Try again in {when}.")


class Allowance(NamedTuple):
    digest: str  # What is typed as a name is sometimes a password.
    most: int


def for_strangers(username: str) -> Allowance:
    return Allowance(digest(f"stranger/{username.casefold()}"), PASSWORDS_PER_ACCOUNT)


def for_owner(username: str) -> Allowance:
    """For browsers that have signed in as this user, so that strangers cannot lock them out."""
    return Allowance(digest(f"owner/{username}"), PASSWORDS_PER_ACCOUNT)


def for_codes(username: str) -> Allowance:
    return Allowance(digest(f"code/{username}"), CODES_PER_ACCOUNT)


def for_address(address: str) -> Allowance:
    # One IPv6 client commonly has a whole /64.
    source = ip_network(f"{address}/64", strict=False) if ":" in address else address
    return Allowance(digest(f"address/{source}"), PASSWORDS_PER_ADDRESS)


def guess(allowances: Sequence[Allowance], is_right: Callable[[], bool], now: datetime) -> bool:
    """Check a guess, or raise `Throttled`. It counts first, so a burst cannot outrun the count."""
    _forget_old(now)
    counted = _count(sorted(allowances), now)
    if not is_right():
        return False
    _uncount(counted)
    return True


def pardon(username: str) -> None:
    allowances = [for_strangers(username), for_owner(username), for_codes(username)]
    Guesses.objects.filter(digest__in=[allowance.digest for allowance in allowances]).delete()


@retrying
def _forget_old(now: datetime) -> None:
    Guesses.objects.filter(expires_at__lte=now).delete()


@transactional
def _count(allowances: list[Allowance], now: datetime) -> list[int]:
    locked, fresh = Guesses.objects.select_for_update(), {"expires_at": now + WINDOW}
    rows = {one: locked.get_or_create(digest=one.digest, defaults=fresh)[0] for one in allowances}
    if ends := [row.expires_at for one, row in rows.items() if row.count >= one.most]:
        raise Throttled(max(ends) - now)
    ids = [row.pk for row in rows.values()]
    Guesses.objects.filter(pk__in=ids).update(count=F("count") + 1)
    return ids


@transactional
def _uncount(ids: list[int]) -> None:
    Guesses.objects.filter(pk__in=ids).update(count=F("count") - 1)
