"""Short ways to put tasks, runs and nodes into the database, with no process behind them."""

import secrets

from django.conf import settings

from tickwork.common.capabilities import PACKAGES
from tickwork.core.claiming import claims
from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.claiming.request import ClaimRequest
from tickwork.core.cluster.redis_link import shared_link
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.gateway import nodes
from tickwork.core.models import NodeKind, Project
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result
from tickwork.core.sql import targets
from tickwork.core.submitting import requests, submissions
from tickwork.protocol import Registration

MOST_CLAIMS = 100


def define(name="job", *, now=None, project="default", **fields):
    routine = {} if fields.keys() & {"script", "sql", "celery"} else {"command": "true"}
    data = {"name": name, **routine, **fields}
    return tasks.save(Project.named(project), data, by="tester", now=now or database_now())[0]


def request_run(task, *, now=None, **options):
    request = submissions.RunRequest(**options)
    now = now or database_now()
    return requests.run_now(task.project, task.name, request, by="tester", now=now)[0]


def fresh(row):
    """The row as it is in the database now."""
    return type(row).objects.get(pk=row.pk)


class PaperNode:
    """A node that exists only in the database: a test claims and reports for it."""

    def __init__(
        self,
        name="node-1",
        *,
        groups=("default",),
        slots=8,
        cpus=8,
        memory=8 * 1024**3,
        users=(),
        capabilities=tuple(PACKAGES),
        kind=NodeKind.TRIGGER,
        now=None,
    ):
        now = now or database_now()
        self.name = name
        self.registration = Registration(
            groups=groups,
            slots=slots,
            cpus=cpus,
            memory=memory,
            enforcement="watch",
            allowed_users=users,
            capabilities=capabilities,
            isolates_tasks=True,
            confinement="",
            host="paper",
            pid=1,
            version="paper",
            session=secrets.token_hex(8),
            site=secrets.token_hex(8),
            sent_at=now.timestamp(),
        )
        self.session_id = nodes.join(name, self.registration, settings.TICKWORK_TIMING, now, kind)
        self.for_runs = ClaimRequest(self.session_id, targets.executed_by(name, groups), users)
        self.for_parents = ClaimRequest(self.session_id, targets.opened_by(groups), users)
        self.redis_locks = RedisLocks(shared_link())

    def claim(self, room=8, *, now=None):
        return self._take(claims.claim, self.for_runs, room, now)

    def open_parents(self, room=100, *, now=None):
        """Start every workflow and broadcast that is ready."""
        return self._take(claims.open_parents, self.for_parents, room, now)

    def _take(self, claim, request, room, now):
        """As a trigger does, follow a claim that stopped short with another."""
        taken = []
        for _ in range(MOST_CLAIMS):
            try:
                taken += claim(request, room - len(taken), self.redis_locks, now or database_now())
            finally:
                self.redis_locks.give_back()
            if not request.state.stopped_short:
                return taken
        raise AssertionError("The claims get no further.")

    def finish(self, attempt, *, ending="exited", exit_code=0, now=None, **fields):
        now = now or database_now()
        fields = {"cpu_seconds": 0.0, "log_chunks": 0, **fields}
        code = exit_code if ending == "exited" else None
        result = Result(
            token=attempt.token, ending=ending, exit_code=code, finished_at=now, **fields
        )
        attempts.record_results([result], now)
