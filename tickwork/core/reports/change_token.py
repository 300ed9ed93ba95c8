"""One short text that changes when something happens that a project's pages would show.

It is read from the tables, so no writer has to announce anything, and it needs no Redis. Heartbeats
and output are left out, and so is history, except for its newest end.

A run that executes on a node has a token of its own, which other runs leave alone. Its page is the
one that people keep open, and in a busy project it would else be fetched every second.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter, itemgetter

from django.db.models import Count, F, Max, Sum

from tickwork.core.alerts import raising, silences
from tickwork.core.cluster import shards
from tickwork.core.db import bounded
from tickwork.core.db.clock import database_now
from tickwork.core.models import (
    UNFINISHED,
    Alert,
    Attempt,
    BundleVersion,
    Calendar,
    Channel,
    Definition,
    Event,
    Node,
    OpenFailure,
    Project,
    Refusal,
    Run,
    ScriptVersion,
    Secret,
    Service,
    Task,
)
from tickwork.core.models.runs import Counted
from tickwork.core.planning import hold
from tickwork.core.reports.history import has_whole_log
from tickwork.core.sql import backlog

RUNS_OF_A_STATE = 2000
LAST_ENDINGS = 50  # Of any project: a quiet one's own could lie far back in history.


@dataclass(frozen=True)
class Token:
    text: str
    _beside_runs: str = field(compare=False)
    _executing: Mapping[int, object] = field(compare=False)

    def of_run(self, run_id: int | None) -> str:
        own = self._executing.get(run_id or 0)
        return _digest(own, self._beside_runs) if own else self.text


def take(project: Project) -> Token:
    now = database_now()
    shown = ("pk", "state", "progress", "progress_note", "run__state", "run__wanted")
    attempts = Attempt.objects.filter(run__project=project).open()
    under_way = sorted(attempts.values_list("run", "node", *shown), key=itemgetter(2))
    beside_runs = _digest(*_of_definitions(project), *_of_cluster(now), _late_results())
    text = _digest(under_way, *_of_runs(project), *_of_alerts(project, now), beside_runs)
    return Token(text, beside_runs, {run: signs for run, node, *signs in under_way if node})


def _digest(*signs: object) -> str:
    return hashlib.blake2b(repr(signs).encode(), digest_size=8).hexdigest()


def _of_runs(project: Project) -> Iterator[object]:
    runs = Run.objects.filter(project=project)
    yield runs.aggregate(Max("pk"))
    # Far back in a long queue, a run that changes is seen by its ending or by its new state.
    yield runs.aggregate(Max("finished_at"))
    # A dismissal changes no run.
    yield bounded.count(OpenFailure.objects.filter(project=project))
    for state in UNFINISHED:
        newest = backlog.runs_in(state, project.pk).reverse().values("pk")[:RUNS_OF_A_STATE]
        # A sum of a shard's whole ids could overflow on SQLite.
        yield newest.aggregate(Count("pk"), serials=Sum(F("pk") % shards.BLOCK))
    attempts = Attempt.objects.filter(run__project=project)
    # The end of its output, and its place in the statistics, come a little after a result.
    ended = Attempt.objects.filter(finished_at__isnull=False).order_by("-finished_at")
    latest = attempts.filter(pk__in=list(ended.values_list("pk", flat=True)[:LAST_ENDINGS]))
    yield [(a.pk, has_whole_log(a), a.counted) for a in latest.with_log_complete().order_by("pk")]


def _late_results() -> int:
    """Of any project: they are rare, and may be for an attempt that lies far back in history."""
    return Attempt.objects.filter(counted__in=Counted.values, late_result__gt="").count()


def _of_definitions(project: Project) -> Iterator[object]:
    yield Definition.objects.filter(project=project).aggregate(Max("pk"))
    tasks = Task.objects.filter(project=project)  # A new one has a new definition.
    yield tasks.aggregate(Max("deleted_at"))
    yield tasks.existing().paused().aggregate(Sum("pk"), Max("paused_at"))
    yield Refusal.objects.filter(task__project=project).aggregate(Max("at"))
    yield tasks.unplannable().aggregate(Sum("pk"))
    yield ScriptVersion.objects.filter(script__project=project).aggregate(Count("pk"), Max("pk"))
    yield BundleVersion.objects.filter(bundle__project=project).aggregate(Count("pk"), Max("pk"))
    for kept in (Secret.objects, Calendar.objects):
        yield kept.filter(project=project).aggregate(Count("pk"), Max("updated_at"))


def _of_alerts(project: Project, now: datetime) -> Iterator[object]:
    yield Alert.objects.filter(project=project).aggregate(Max("pk"))
    ongoing = raising.ongoing().filter(project=project)
    yield ongoing.aggregate(Count("pk"), Sum("count"), Count("acknowledged_at"))
    # `busy_until` moves as each try begins and ends, so the outbox itself need not be read.
    channels = Channel.objects.filter(project=project).order_by("pk")
    yield list(channels.values_list("pk", "updated_at", "busy_until"))
    yield list(silences.active(project, now).values_list("pk"))


def _of_cluster(now: datetime) -> Iterator[object]:
    shown = attrgetter("pk", "status", "drained", "moved", "pid", "revoked_at", "upgrade_to")
    yield [(shown(node), node.is_silent(now)) for node in Node.objects.listed().order_by("pk")]
    yield sorted(Service.objects.filter(alive_until__gt=now).values_list("pk"))
    yield hold.current() is None
    yield Event.objects.aggregate(Max("pk"))
    yield Event.objects.filter(ongoing=True).count()
