from dataclasses import replace

from tests.support.domain import PaperNode
from tests.trigger.node.support import gateway_of
from tickwork.common import file_patterns
from tickwork.core.models import QueueEntry
from tickwork.protocol import Beat, FileReport, FoundFile

CSV = {"file": "/in/*.csv"}


def found(name="a.csv", *, inode=7, size=10, mtime=100, ctime=200, **fields):
    file = FoundFile(file_patterns.quoted(f"/in/{name}"), f"{inode}:{size}:{mtime}:{ctime}")
    return replace(file, **fields)


def places_of(task):
    entries = QueueEntry.objects.filter(run__task=task).order_by("pk")
    return list(entries.values_list("target", flat=True))


class WatchingNode(PaperNode):
    @property
    def session(self):
        return self.session_id.incarnation

    def token(self):
        return gateway_of(self.name).heartbeat(Beat(self.session)).watches

    def watches(self):
        return gateway_of(self.name).watches(self.session)

    def known(self, task, after=0):
        return gateway_of(self.name).known_files(self.session, task.pk, after)

    def report(self, task, *files, gone=(), hidden=(), problem=""):
        """Return how many were taken."""
        report = FileReport(
            self.session,
            task.pk,
            0,
            [*files],
            [f.path for f in gone],
            problem,
            [f.path for f in hidden],
        )
        while (receipt := gateway_of(self.name).report_files(report)).taken is None:
            report = replace(report, serial=receipt.serial)
        self.last_report = report
        return receipt.taken
