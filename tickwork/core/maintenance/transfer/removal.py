"""Removing a hidden copy of a project. It can be interrupted and repeated."""

from django.db.models import Model

from tickwork.core.db.database import then_resting, transactional
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.maintenance.transfer import parts, stages
from tickwork.core.maintenance.transfer.paging import pages
from tickwork.core.models import Blob, Limit, Move
from tickwork.core.sql import compatibility
from tickwork.core.store import cleanup


def remove(move: Move) -> None:
    """Nothing is then left to do for the move."""
    if move.project_id is None:
        return
    project = stages.project_of(move)
    assert project.is_hidden
    for part in reversed([*parts.MOVED, *parts.ONLY_REMOVED]):
        for ids in part.ids(project.pk):
            with then_resting():
                _delete(part.model, ids)
    # A limit does not say whose it was, once its task is gone or before that has come.
    for ids in pages(Limit.objects.filter(task=None, project=None)):
        transactional(Table(Limit).delete)(ids)
    transactional(project.delete)()
    compatibility.record()  # It may have had the last variables.


@transactional
def _delete(model: type[Model], ids: list[int]) -> None:
    if model is Blob:
        cleanup.loosen_objects(ids)
    Table(model).delete(ids)
