"""Whether a task fails. Its alert and the Overview go by the same rule."""

from typing import Any

from django.db.models import Case, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce, Greatest
from django.db.models.lookups import GreaterThan

from tickwork.core.db.indexes import newest_first
from tickwork.core.models import OpenFailure, Run, RunState, Task
from tickwork.core.models.runs import BAD_STATES


def fails(task_id: int, project_id: int) -> bool:
    """Whether its ordinary runs fail, or it has an open failure of a backfill."""
    is_open = OpenFailure.objects.filter(project=project_id, task=task_id).exists()
    return is_open or Task.objects.filter(is_failing(), pk=task_id).exists()


def is_failing() -> Q:
    """For a query of tasks. It costs six looks at an index for each, so see `failures.suspects`."""
    return Q(GreaterThan(standing_failure(), 0))


def standing_failure() -> Greatest:
    """For a query of tasks: the id of the last bad run that no success has made up for, or 0.

    A later success counts only if it is not for an earlier due time, as that of a backfill is.
    """
    successes = newest_first(Run.objects.all(), task=OuterRef("task"), state=RunState.SUCCEEDED)
    # The second condition ends the search where history gets older than the failure.
    telling = successes.filter(Q(due_at__gte=OuterRef("due_at")) | Q(pk__lt=OuterRef("pk")))
    if_standing = Case(
        When(pk__gt=first_id(telling.values("pk")), then="pk"),
        default=0,
        output_field=Run._meta.pk,
    )
    ordinary = Run.objects.filter(is_backfill=False)
    lasts = (newest_first(ordinary, task=OuterRef("pk"), state=state) for state in BAD_STATES)
    return Greatest(*(first_id(runs.values(standing=if_standing)) for runs in lasts))


def first_id(ids: QuerySet[Run, Any]) -> Coalesce:
    return Coalesce(Subquery(ids[:1]), 0, output_field=Run._meta.pk)
