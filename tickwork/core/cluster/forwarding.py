"""Where the projects that have left went, and which runs went with each.

Each installation knows only the next one, so a project that moves on leaves a chain. Only a request
that has found nothing here is forwarded. So a project must stop being found, by its name, its
tokens and its runs, when it is recorded.
"""

import zlib
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import urlsplit

from settings.environment import is_plain_path
from tickwork.common import names
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.audit import audit
from tickwork.core.cluster import shards
from tickwork.core.db.database import transactional
from tickwork.core.models import Forward, ForwardedRuns, Project, Run
from tickwork.spec.values import MAX_ID

IDS_PER_ROW = 2**16  # One bit each, so a row has at most 8 KiB.
LONGEST_URL = 300


def of_project(name: str) -> Forward | None:
    return Forward.objects.filter(project=name).first() if names.is_name(name) else None


def of_run(run_id: int) -> Forward | None:
    if not 0 < run_id <= MAX_ID:
        return None
    id_range, place = divmod(run_id, IDS_PER_ROW)
    for row in ForwardedRuns.objects.filter(stretch=id_range).select_related("forward"):
        if _bits_of(row)[place // 8] >> place % 8 & 1:
            return row.forward
    return None


def to_each_shard() -> list[Forward]:
    return list({forward.shard: forward for forward in Forward.objects.order_by("pk")}.values())


def that_may_lead_to(run_id: int) -> list[Forward]:
    """One forward to each shard, if the run was numbered elsewhere and is not here.

    A project goes on to have runs after it has left, of which nothing is recorded here.
    """
    if not 0 < run_id <= MAX_ID or shards.of(run_id) == shards.current():
        return []
    is_here = Run.objects.filter(pk=run_id, project__in=Project.objects.visible()).exists()
    return [] if is_here else to_each_shard()


def require_name_free(project: str, *, unless_identity: str | None = None) -> None:
    if (forward := of_project(project)) and forward.identity != unless_identity:
        raise Conflict(
            f"The project {project} has moved to shard {forward.shard}, and its requests are sent "
            f"there. To free its name here, run: tickwork forwards drop {project}"
        )


@transactional
def record(
    project: str, *, url: str, shard: int, identity: str, run_ids: Iterable[int] = ()
) -> None:
    """Send requests for the project and these runs to that installation, whose number is `shard`.

    Another call adds its runs, and replaces the address. Ids are quickest in order.
    """
    if shard == shards.current():
        raise Invalid({"shard": f"Both installations are shard {shard}. Each needs its own."})
    place = {"url": base_url(url), "shard": shard, "identity": identity}
    forward, _ = Forward.objects.update_or_create(project=project, defaults=place)
    for id_range, ids in groupby(run_ids, lambda run_id: run_id // IDS_PER_ROW):
        row, _ = ForwardedRuns.objects.get_or_create(forward=forward, stretch=id_range)
        bits = _bits_of(row)
        for run_id in ids:
            bits[run_id % IDS_PER_ROW // 8] |= 1 << run_id % 8
        row.bits = zlib.compress(bits)
        row.save(update_fields=["bits"])


@transactional
def clear(project: str) -> None:
    """The project has come back."""
    Forward.objects.filter(project=project).delete()


@transactional
def change_address(project: str, url: str) -> None:
    forward = _named(project)
    before, forward.url = {"url": forward.url}, base_url(url)
    forward.save()
    audit.record("forward.update", project, before=before, after={"url": forward.url})


@transactional
def drop(project: str) -> None:
    forward = _named(project)
    clear(project)
    audit.record("forward.delete", project, before={"url": forward.url, "shard": forward.shard})


def _named(project: str) -> Forward:
    if forward := of_project(project):
        return forward
    raise NotFound(f"No project named {project!r} has left this installation.")


def base_url(text: str) -> str:
    """An installation's address as it is recorded. A move checks it before it changes anything."""
    try:
        url = urlsplit(text)
        is_plain = text.isascii() and text.isprintable() and not set(text) & set(" @?#\\")
        path = url.path.rstrip("/")
        is_bare = url.hostname and url.port != 0 and is_plain_path(path)
        if url.scheme in ("http", "https") and is_plain and is_bare and len(text) <= LONGEST_URL:
            return f"{url.scheme}://{url.netloc}{path}"
    except ValueError:
        pass
    raise Invalid({"url": "Give its TICKWORK_PUBLIC_URL, as in https://shard1.example.com:8443"})


def _bits_of(row: ForwardedRuns) -> bytearray:
    return bytearray(zlib.decompress(row.bits)) if row.bits else bytearray(IDS_PER_ROW // 8)
