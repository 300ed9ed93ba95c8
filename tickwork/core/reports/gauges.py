"""Each quota of a project, beside its present use."""

from collections.abc import Callable
from typing import NamedTuple

from tickwork.core.logs.log_quota import ROOM_TO_GO_ON
from tickwork.core.models import Project
from tickwork.core.projects import allowances, queue_length, quotas, storage


class Gauge(NamedTuple):
    name: str  # As in `projects.Quotas`.
    limit: int | float | None
    used: int | float | None  # None if it is not measured.

    @property
    def is_reached(self) -> bool:
        if self.limit is None or self.used is None:
            return False
        # Output is left out by the chunk, so the very last bytes are seldom used.
        slack = min(ROOM_TO_GO_ON, self.limit / 2) if self.name == "stored" else 0
        return self.used >= self.limit - slack


def read(project: Project, *, only_set: bool = False) -> list[Gauge]:
    """With `only_set`, nothing is counted that has no quota."""
    use = quotas.in_use([project.pk])[project.pk]
    amount = quotas.Quota.of(project).used(use)
    measures: list[tuple[str, float | None, Callable[[], float | None]]] = [
        ("running", project.max_running, lambda: use.runs),
        ("cpus", project.max_cpus, lambda: amount.cpus),
        ("memory", project.max_memory, lambda: amount.memory),
        ("queued", project.max_queued, lambda: queue_length.read(project)),
        ("tasks", project.max_tasks, lambda: allowances.tasks(project)),
        ("stored", project.max_stored, lambda: storage.used(project)),
        ("priority", project.max_priority, lambda: None),
        ("rate", project.max_rate, lambda: None),
    ]
    return [
        Gauge(name, limit, measure())
        for name, limit, measure in measures
        if limit is not None or not only_set
    ]


def reached(project: Project) -> list[Gauge]:
    """The quotas that it has used up."""
    return [gauge for gauge in read(project, only_set=True) if gauge.is_reached]
