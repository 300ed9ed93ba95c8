from datetime import timedelta

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import ship
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.models import Run
from tickwork.core.reports.statistics import rolling
from tickwork.core.submitting import requests


class History:
    """Makes runs that have ended, and expires them as a monitor would on a later day."""

    def __init__(self, project):
        self.project, self.node, self.began = project, PaperNode(), database_now()

    def keep(self, project="default", **retention):
        projects.save(project, {"retention": retention})

    def execute(self, *output, exit_code=0, now=None, **result):
        """Whatever is ready."""
        self.node.open_parents()
        attempts = self.node.claim(now=now)
        for attempt in attempts:
            ship(attempt, *output)
            fields = {"log_chunks": len(output), **result}
            self.node.finish(attempt, exit_code=exit_code, now=now, **fields)
        return attempts

    def run(self, task, *output, **result):
        run = request_run(task)
        self.execute(*output, **result)
        return run

    def submit(self, **work):
        work = work if "steps" in work else {"command": "true", **work}
        return requests.submit(self.project, work, by="tester", now=database_now())[0]

    def rerun(self, run):
        return requests.rerun(run.pk, by="tester", now=database_now())[0]

    def add_newest(self):
        """The newest run always stays, so this one, in another project, takes that place."""
        projects.save("other", {})
        self.run(define(project="other"))

    def expire(self, *, count=True, **later):
        now = self.began + timedelta(**later)
        while count and rolling.roll_up(database_now()):
            pass
        while sweeping.step(self.project.pk, now):
            pass
        return self.left()

    def left(self):
        return set(Run.objects.filter(project=self.project).values_list("pk", flat=True))


def ids(*runs):
    return {run.pk for run in runs}
