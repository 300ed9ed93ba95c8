"""One scrape: a fixed number of queries, none of which reads history."""

from dataclasses import dataclass
from datetime import datetime

from prometheus_client.core import Metric

from tickwork.core.db.database import retrying
from tickwork.core.models import Project
from tickwork.core.monitoring.metrics import cluster, outbox, work


@dataclass(frozen=True)
class Scrape:
    """A collector, as prometheus-client calls it."""

    project_id: int | None  # None for every project, and for the cluster.
    now: datetime

    @retrying
    def collect(self) -> list[Metric]:
        names = Project.objects.order_by("name").values_list("pk", "name")
        if self.project_id is not None:
            return self._of_projects(dict(names.filter(pk=self.project_id)))
        return [
            *self._of_projects(dict(names)),
            *cluster.nodes(self.now),
            *cluster.health(self.now),
        ]

    def _of_projects(self, projects: work.Names) -> list[Metric]:
        return [
            *work.endings(projects),
            *work.executing(projects),
            *work.queue(projects, self.now),
            *outbox.undelivered(projects, self.now),
        ]
