"""Removing a hidden copy of a project. It can be interrupted and repeated."""

from tickwork.core.db.database import then_resting, transactional
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.maintenance.transfer import parts, stages
from tickwork.core.maintenance.transfer.paging import pages
from tickwork.core.models import Limit, Move


def remove(move: Move) -> None:
    """Nothing is then left to do for the move."""
    if move.project_id is None:
        return
    project = stages.project_of(move)
    assert project.is_hidden
    for part in reversed([*parts.MOVED, *parts.ONLY_REMOVED]):
        delete = transactional(Table(part.model).delete)
        for ids in part.ids(project.pk):
            with then_resting():
                delete(ids)
    # A limit does not say whose it was, once its task is gone or before that has come.
    for ids in pages(Limit.objects.filter(task=None, project=None)):
        transactional(Table(Limit).delete)(ids)
    transactional(project.delete)()
