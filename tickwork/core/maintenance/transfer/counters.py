"""Run ids and fencing numbers, which must go on growing on both sides of a move."""

from django.db.models import Model

from tickwork.core.cluster import shards
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import transactional
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.models import Attempt

# The target's own triggers go on numbering attempts while its counter is raised.
FENCES_SKIPPED = 100_000


def last_id(model: type[Model]) -> int:
    """The highest that was ever given out, even if its row is gone."""
    return Table(model).heading().last_id


def go_past(*, run_id: int, fence: int) -> None:
    """In the target, before the first row is loaded."""
    shards.advance_past(run_id)
    _raise_fence(fence)


@transactional
def _raise_fence(highest: int) -> None:
    """A database keeps its counter beyond a row that it has once held."""
    if last_id(Attempt) < highest:
        now = database_now()
        nobodys = {"run_id": -1, "number": 0, "token": "", "started_at": now, "finished_at": now}
        Attempt.objects.create(pk=highest + FENCES_SKIPPED, **nobodys).delete()
