import io
import signal
from datetime import timedelta

import pytest

from monitor.rounds import run_repairs
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.waiting import wait_until
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.maintenance.retention import housekeeping
from tickwork.core.models import Blob, BlobPart, Event, IdempotencyKey, QueueEntry, Role, Service
from tickwork.core.monitoring.repair import StuckRuns
from tickwork.core.submitting import requests

GRACE = timedelta(seconds=15)


def messages(kind):
    return list(Event.objects.filter(kind=kind).values_list("message", flat=True))


def test_a_healthy_installation_is_left_alone(project):
    paper = PaperNode()
    task = define(every=3600)
    for _ in range(3):
        request_run(task)
    paper.claim()

    run_repairs(StuckRuns(), database_now(), patience=GRACE)

    assert not Event.objects.exists()
    assert paper.claim() == []


@pytest.mark.parametrize("concurrency", [1, None])
@pytest.mark.parametrize(
    "damage",
    [lambda line: line.update(stage="parked"), lambda line: line.delete()],
    ids=["parked", "out of line"],
)
def test_a_run_that_waits_for_nothing_is_freed(project, damage, concurrency):
    paper = PaperNode()
    run = request_run(define(concurrency=concurrency))
    damage(QueueEntry.objects.all())
    assert paper.claim() == []

    run_repairs(StuckRuns(), database_now(), patience=GRACE)

    assert [attempt.run_id for attempt in paper.claim()] == [run.pk]
    assert messages("runs_freed") == ["A monitor freed 1 run that waited for nothing"]


def test_a_group_with_no_node_is_recorded_once_for_as_long_as_it_lasts(project):
    request_run(define(group="billing"))

    for _ in range(3):
        run_repairs(StuckRuns(), database_now(), patience=GRACE)
    assert messages("no_node") == ["Runs are waiting: no live node in group billing"]
    PaperNode(groups=["billing"])
    run_repairs(StuckRuns(), database_now(), patience=GRACE)

    assert not Event.objects.filter(ongoing=True).exists()


def test_due_times_that_no_trigger_plans_are_recorded(project):
    task = define(every=60, overlap="queue")
    due = task.next_at

    run_repairs(StuckRuns(), due + timedelta(seconds=10), patience=GRACE)
    assert not task.runs.exists()
    for seconds in (20, 40, 80):
        run_repairs(StuckRuns(), due + timedelta(seconds=seconds), patience=GRACE)

    assert task.runs.count() == 2
    assert len(messages("unplanned")) == 1


def test_tidying_removes_only_what_has_expired(project):
    now = database_now()
    define()
    for age, name in ((timedelta(days=8), "old"), (timedelta(hours=1), "new")):
        requests.run_now(project, "job", by="ada", now=now - age, key=name)
        services.beat(Role.WEB, name, now - age)
        torn = Blob.objects.create(project=project, created_at=now - age)
        BlobPart.objects.create(blob=torn, number=0, data=name.encode())
        scripts.store(io.BytesIO(f"unused {name}".encode()), now - age, owner=project)
    scripts.store(io.BytesIO(b"again"), now - timedelta(days=8), owner=project)
    scripts.store(io.BytesIO(b"again"), now, owner=project)
    version, _ = scripts.upload(project, "a.sh", io.BytesIO(b"kept"), by="ada", now=now - GRACE)
    Blob.objects.filter(pk=version.blob_id).update(created_at=now - timedelta(days=100))

    housekeeping.tidy(now)

    assert IdempotencyKey.objects.get().created_at == now - timedelta(hours=1)
    assert Service.objects.get().name == "new"
    assert {bytes(part.data) for part in BlobPart.objects.all()} == {
        b"new",
        b"unused new",
        b"again",
        b"kept",
    }


def test_a_monitor_beats_repairs_and_signs_off(cluster):
    task = define(every=1)
    monitor = cluster.monitor()

    wait_until(lambda: services.live(Role.MONITOR, database_now()), "the monitor's beat")
    wait_until(lambda: messages("no_node"), "the repair loop")
    assert fresh(task).runs_planned > 0
    monitor.send(signal.SIGTERM)

    assert monitor.wait() == 0
    assert not Service.objects.exists()
