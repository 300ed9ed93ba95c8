"""Each quota of a project, beside its present use."""

from typing import NamedTuple

from tickwork.core import allowances, quotas, storage
from tickwork.core.log_quota import ROOM_TO_GO_ON
from tickwork.core.models import Project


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


def read(project: Project) -> list[Gauge]:
    use = quotas.in_use([project.pk])[project.pk]
    return [
        Gauge("running", project.max_running, use.runs),
        Gauge("cpus", project.max_cpus, use.amount.cpus),
        Gauge("memory", project.max_memory, use.amount.memory),
        Gauge("queued", project.max_queued, allowances.queued(project)),
        Gauge("tasks", project.max_tasks, allowances.tasks(project)),
        Gauge("stored", project.max_stored, storage.used(project)),
        Gauge("priority", project.max_priority, None),
        Gauge("rate", project.max_rate, None),
    ]


def reached(project: Project) -> list[Gauge]:
    """The quotas that it has used up."""
    return [gauge for gauge in read(project) if gauge.is_reached]
