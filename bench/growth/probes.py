"""The pieces of work that `history` times."""

import math
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, aclosing, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync
from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client

from bench.growth.features import ARTIFACTS, AWAITED, USER, release
from bench.growth.generate import DECADE
from bench.growth.sample import BUSY_NODES
from bench.growth.sites import Site
from bench.growth.visits import PageRequest, Visits
from monitor import rounds
from monitor.watchdog import Watchdog
from tests.support import agents
from tests.support.artifacts import leave
from tests.support.domain import PaperNode, define, request_run
from tickwork.core.accounts import tokens
from tickwork.core.cluster import uptime
from tickwork.core.cluster.redis_link import shared_link
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import assignments
from tickwork.core.gateway.agents import control
from tickwork.core.gateway.watching import files
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.models import FileWatch, Node, Project, Task
from tickwork.core.planning import planning
from tickwork.core.planning.watched_jobs import pings
from tickwork.core.reports import change_token
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import attempts
from tickwork.core.runs.accepting import accept
from tickwork.core.runs.events.intake import NewEvent
from tickwork.core.runs.outcomes import Result
from tickwork.core.store import blobs
from tickwork.protocol import FileReport, FoundFile

BATCH = 16
Work = Callable[[], object]


@dataclass
class Probe:
    subject: str
    label: str
    # Prepares, yields the work to be timed, and clears up.
    ready: Callable[[], AbstractContextManager[Work]]
    request: "Request | None" = None


def every() -> list[Probe]:
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username=USER))
    api = {"Authorization": f"Bearer {tokens.create_for_superuser('bench')}"}
    requests = [Request(client, api if v.route.startswith("GET") else {}, v) for v in Visits()]
    return [
        *_Runs().probes(),
        *(Probe(r.visit.route, r.visit.label, partial(nullcontext, r.send), r) for r in requests),
        *_arrivals(),
        *_rounds(),
    ]


class Request:
    def __init__(self, client: Client, headers: dict[str, str], visit: PageRequest) -> None:
        self._client, self._headers, self.visit = client, headers, visit
        self.query = dict(visit.query)

    def send(self) -> Any:
        response = self._client.get(self.visit.path, self.query, headers=self._headers)
        if response.status_code >= 400 and response.status_code != 405:
            raise RuntimeError(f"{self.visit} was answered with {response.status_code}")
        if response.streaming:
            _read_start(response)
        return response


@async_to_sync
async def _read_start(response: Any) -> None:
    """An export is as long as history. This is its head and its first batch."""
    async with aclosing(aiter(response)) as parts:
        for _ in range(2):
            await anext(parts, None)


def warm_up(pair: Sequence[Probe], places: Sequence[Site]) -> bool:
    """Return False for a button, which shows nothing. Lists are cut to the same length."""
    lengths = []
    for probe, place in zip(pair, places, strict=True):
        place.use()
        with probe.ready() as work:
            answer: Any = work()
        if probe.request and answer.status_code == 405:
            return False
        if probe.request and "json" in answer.get("Content-Type", "") and "next" in answer.json():
            lengths.append(len(answer.json()["items"]))
    if len(set(lengths)) > 1:
        for probe in pair:
            probe.request.query["limit"] = max(1, min(lengths))
    return True


class _Runs:
    """The way of a batch of runs. Each probe takes its batch all the way, and times one stage."""

    STAGES = ("request", "plan", "claim", "reconcile", "report", "roll up")

    def __init__(self) -> None:
        Node.objects.filter(name="bench").update(state="stopped")  # That of an earlier measurement.
        self._node = PaperNode("bench", groups=["bench"], slots=BATCH)
        self._task = define("bench", group="bench", concurrency=None, overlap="queue")
        # Ahead of the clock, so that only this class plans it.
        later = {"every": "1s", "start_at": database_now() + timedelta(hours=1)}
        self._scheduled = define("bench-plan", group="bench", concurrency=None, **later)
        self._attempts: list[Any] = []

    def probes(self) -> Iterator[Probe]:
        for stage in self.STAGES:
            yield Probe(stage, f"{BATCH} runs", partial(self._around, stage))

    @contextmanager
    def _around(self, timed: str) -> Iterator[Work]:
        works = (self._request, self._plan, self._claim, self._reconcile, self._report, self._count)
        for stage, work in zip(self.STAGES, works, strict=True):
            if stage == timed:
                yield work
            else:
                work()

    def _request(self) -> None:
        for _ in range(BATCH - 1):
            request_run(self._task)
        self._scheduled.refresh_from_db()

    def _plan(self) -> None:
        planning.plan_due(self._scheduled.next_at)

    def _claim(self) -> None:
        self._attempts = self._node.claim(BATCH)
        if len(self._attempts) != BATCH:
            raise RuntimeError(f"Claimed {len(self._attempts)} runs, and not {BATCH}")

    def _reconcile(self) -> None:
        assignments.wanted_states(self._node.session_id)

    def _report(self) -> None:
        ending: Any = {"ending": "exited", "exit_code": 0, "cpu_seconds": 0.0, "log_chunks": 0}
        now = database_now()
        results = [Result(token=each.token, finished_at=now, **ending) for each in self._attempts]
        attempts.record_results(results, now)

    def _count(self) -> None:
        rolling.roll_up(database_now())


def _arrivals() -> Iterator[Probe]:
    """What comes from outside. The runs that it starts are ended afterwards."""
    project, now = Project.named("default"), database_now
    tasks = {task.name: task for task in Task.objects.filter(project=project)}
    hook, inbox, key = tasks["hook"], tasks["inbox"], tasks["watched"].watch.key
    Node.objects.filter(name=BUSY_NODES[0]).update(state="stopped")
    node = PaperNode(BUSY_NODES[0])

    def deliver() -> None:
        body = blobs.put_small(project, secrets.token_bytes(100))
        accept([NewEvent(hook.pk, hook.spec.on[0], "", secrets.token_hex(), body_id=body)], now())

    def find_file() -> None:
        found = [FoundFile(f"/inbox/{secrets.token_hex()}", "1:1:1:1")]
        report = FileReport("", inbox.pk, FileWatch.objects.get(task=inbox).serial, found)
        if files.store(node.session_id, report, now()).taken != 1:
            raise RuntimeError("The file was not taken.")

    def succeed() -> None:
        for name in AWAITED:
            request_run(tasks[name])
        for attempt in node.claim():
            node.finish(attempt)

    def run_with_files() -> None:
        request_run(tasks["report"])
        [attempt] = node.claim()
        leave(attempt, {ARTIFACTS[0]: secrets.token_bytes(100)})
        node.finish(attempt)

    def join_and_go() -> None:
        agents.enrol(name := secrets.token_hex(8))
        control.remove(name, by=USER, now=now())

    works: dict[str, Work] = {
        "a webhook": deliver,
        "a file": find_file,
        "a ping": lambda: pings.receive([pings.Ping("default", key, "success", now())], now()),
        "two awaited successes": succeed,
        "a run with a bundle and an artifact": run_with_files,
        "a fan-out and an approval": lambda: release(tasks["release"], node, now()),
        "an agent's joining and removal": join_and_go,
        "a web node's heartbeat": lambda: uptime.note_serving("new", now()),
    }
    for label, work in works.items():
        yield Probe(label, "", partial(_drained, work, node))


@contextmanager
def _drained(work: Work, node: PaperNode) -> Iterator[Work]:
    yield work
    while claimed := node.claim():
        for attempt in claimed:
            node.finish(attempt)


def _rounds() -> Iterator[Probe]:
    project = Project.named("default")
    yield Probe("change token", "", partial(nullcontext, partial(change_token.take, project)))
    watchdog = Watchdog(secrets.token_hex(4), shared_link(), partial(float, time.monotonic()), 1)
    watch = partial(watchdog.step, database_now)
    yield Probe("monitor: Watching the nodes", "", partial(nullcontext, watch))
    for index, loop in enumerate(_loops()):
        # Made anew each time, as some skip their work when they have just done it.
        yield Probe(f"monitor: {loop.name}", "", lambda at=index: nullcontext(_loops()[at].step))
    yield Probe("monitor: Expiring history", "a full batch", partial(_expiring, project))


def _loops() -> list[Any]:
    return rounds.other_loops(connected_for=lambda: math.inf)


@contextmanager
def _expiring(project: Project) -> Iterator[Work]:
    """It is rolled back, so that history stays."""
    with transaction.atomic():
        Project.objects.filter(pk=project.pk).update(
            retention={"run_age": DECADE.total_seconds(), "log_age": None, "audit_age": None}
            | dict.fromkeys(("run_count", "log_bytes", "audit_count"))
        )
        yield partial(sweeping.step, project.pk, database_now() + DECADE)
        transaction.set_rollback(True)
