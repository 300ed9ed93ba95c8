"""Where the projects that have left went, and which runs went with each.

Each installation knows only the next one, so a project that moves on leaves a chain. Only a request
that has found nothing here asks. So a project must stop being found, by its name, its tokens and
its runs, when it is recorded.
"""

import zlib
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import urlsplit

from tickwork.core import names, shards
from tickwork.core.database import transactional
from tickwork.core.errors import Invalid
from tickwork.core.models import Forward, ForwardedRuns
from tickwork.core.values import MAX_ID

STRETCH = 2**16  # So many ids share a row, of at most 8 KiB.
LONGEST_URL = 300


def of_project(name: str) -> Forward | None:
    return Forward.objects.filter(project=name).first() if names.is_name(name) else None


def of_run(run_id: int) -> Forward | None:
    if not 0 < run_id <= MAX_ID:
        return None
    stretch, place = divmod(run_id, STRETCH)
    for row in ForwardedRuns.objects.filter(stretch=stretch).select_related("forward"):
        if _bits_of(row)[place // 8] >> place % 8 & 1:
            return row.forward
    return None


@transactional
def record(project: str, *, url: str, shard: int, run_ids: Iterable[int] = ()) -> None:
    """Send requests for the project and these runs to that installation, whose number is `shard`.

    Another call adds its runs, and replaces the address. Ids are quickest in order.
    """
    if shard == shards.current():
        raise Invalid({"shard": f"Both installations are shard {shard}. Each needs its own."})
    place = {"url": base_url(url), "shard": shard}
    forward, _ = Forward.objects.update_or_create(project=project, defaults=place)
    for stretch, ids in groupby(run_ids, lambda run_id: run_id // STRETCH):
        row, _ = ForwardedRuns.objects.get_or_create(forward=forward, stretch=stretch)
        bits = _bits_of(row)
        for run_id in ids:
            bits[run_id % STRETCH // 8] |= 1 << run_id % 8
        row.bits = zlib.compress(bits)
        row.save(update_fields=["bits"])


@transactional
def clear(project: str) -> None:
    """The project has come back, or is no more."""
    Forward.objects.filter(project=project).delete()


def base_url(text: str) -> str:
    """An installation's address as it is recorded. A move checks it before it changes anything."""
    try:
        url = urlsplit(text)
        is_plain = text.isascii() and text.isprintable() and not set(text) & set(" @?#\\")
        is_bare = url.hostname and url.port != 0 and not url.path.strip("/")
        if url.scheme in ("http", "https") and is_plain and is_bare and len(text) <= LONGEST_URL:
            return f"{url.scheme}://{url.netloc}"
    except ValueError:
        pass
    raise Invalid({"url": "Give only a host and a port, as in https://shard1.example.com:8443"})


def _bits_of(row: ForwardedRuns) -> bytearray:
    return bytearray(zlib.decompress(row.bits)) if row.bits else bytearray(STRETCH // 8)
