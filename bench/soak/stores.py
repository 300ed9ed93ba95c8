"""What the database, Redis and the data folder hold."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from bench import sql
from bench.footprint import MIB
from tickwork.core.cluster import redis_link
from tickwork.core.db.database import retrying
from tickwork.core.models import QueueEntry, Run, Total
from tickwork.core.reports.statistics.tally import Tally

_ask = retrying(sql.value)


def measure() -> dict[str, float]:
    with redis_link.connect(settings.TICKWORK_REDIS_URL, longest_wait=5) as client:
        redis, keys = client.info(), client.dbsize()
    return {
        "Redis: memory, MiB": redis["used_memory"] / MIB,
        "Redis: keys": keys,
        "Redis: connections": redis["connected_clients"],
        "database: files, MiB": _size_of(Path(_ask("SELECT @@datadir"))),
        "database: connections": int(_ask("SHOW STATUS LIKE 'Threads_connected'")),
        "database: runs kept": Run.objects.count(),
        "data folder: files, MiB": _size_of(settings.TICKWORK_HOME),
    }


@retrying
def queued() -> int:
    return QueueEntry.objects.count()


@retrying
def endings() -> Counter[str]:
    """By state, as the statistics have counted them. Steps are not runs here."""
    return Counter(Tally(Total.objects.values_list("counts", flat=True).first()).runs)


def _size_of(folder: Path) -> float:
    size = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            size += path.stat().st_size
    return size / MIB
