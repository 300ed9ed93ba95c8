"""Which run ids this installation gives out, so that no other gives out the same.

In decimal, an id is an era, two digits of shard, and twelve of serial number. The ids of one era
and shard are a block. The database's own counter gives them out, and only ever grows, because
lists are in the order of ids. So to get beyond some id, a shard jumps to its block of a later era.
"""

from django.conf import settings
from django.db.models import Max

from tickwork.common.errors import Conflict
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import transactional
from tickwork.core.models import Run, RunState, Shard

BLOCK = 10**12
ERA = 100 * BLOCK
ERAS = 2**53 // ERA  # JavaScript rounds larger numbers.
NEARLY_FULL = BLOCK * 9 // 10

_ONLY_ROW = 1


def of(run_id: int) -> int:
    """The shard that gave the id out. The run may have moved since."""
    return run_id % ERA // BLOCK


def current() -> int:
    return of(Shard.objects.filter(pk=_ONLY_ROW).values_list("block", flat=True).first() or 0)


def mismatch() -> str | None:
    """What is wrong with this process's setting. One that has none goes by the database."""
    wanted = settings.TICKWORK_SHARD
    if wanted is None or wanted == (actual := current()):
        return None
    cure = "A shard keeps its number, so correct the setting or the database's address."
    if actual == 0:
        cure = f"To make it shard {wanted} for good, run: tickwork migrate"
    return f"TICKWORK_SHARD is {wanted}, but this database is shard {actual}. {cure}"


@transactional
def apply_setting() -> None:
    """Give a database that is still shard 0 the number in TICKWORK_SHARD."""
    row = _locked_row()
    if settings.TICKWORK_SHARD and of(row.block) == 0:
        _enter(row, _block_after(max(row.block, _highest_id()), settings.TICKWORK_SHARD))
    elif problem := mismatch():
        raise Conflict(problem)


@transactional
def advance_past(run_id: int) -> None:
    """Call this, and commit, before inserting runs up to this id that were numbered elsewhere.

    They would drag the counter into another shard's block. An id in the present block, or below
    it, changes nothing.
    """
    row = _locked_row()
    if run_id >= row.block + NEARLY_FULL:
        _enter(row, _block_after(run_id, of(row.block)))


def keep_room() -> None:
    """Leave a block that is nearly full, long before the counter runs into the next shard's."""
    advance_past(_highest_id())


def _locked_row() -> Shard:
    return Shard.objects.select_for_update().get_or_create(pk=_ONLY_ROW)[0]


def _highest_id() -> int:
    return Run.objects.aggregate(highest=Max("pk"))["highest"] or 0


def _block_after(run_id: int, shard: int) -> int:
    era = run_id // ERA + (of(run_id) >= shard)
    if era >= ERAS:
        raise Conflict(
            f"Shard {shard} has no run ids left above {run_id}: the last of {ERAS} eras is reached."
        )
    return era * ERA + shard * BLOCK


def _enter(row: Shard, block: int) -> None:
    _use_up(block)
    row.block = block
    row.save()


def _use_up(run_id: int) -> None:
    """Every database keeps its counter beyond a row that it has once held, over a restart too.

    ALTER TABLE would wait for every open transaction, and stop all others meanwhile.
    """
    nobodys = {"project_id": -1, "definition_id": -1, "state": RunState.WAITING}
    Run.objects.create(pk=run_id, due_at=database_now(), **nobodys).delete()
