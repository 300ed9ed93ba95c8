"""One node's wall clock is wrong. Only that process sees the false time."""

import subprocess
import sys
import time
from collections import Counter
from datetime import timedelta

import pytest

from tests.support.clocks import FalseClock
from tests.support.domain import define
from tests.support.waiting import wait_until
from tickwork.core.db.clock import database_now
from tickwork.core.models import Attempt, Event, LogChunk

pytestmark = pytest.mark.mysql  # Embedded, the machine's clock is the database's.


def test_the_false_clock_is_false(tmp_path):
    clock = FalseClock(tmp_path / "clock", offset=600)
    tell = [sys.executable, "-c", "import time; print(time.time())"]

    told = float(subprocess.check_output(tell, env=clock.env))

    assert 500 < told - time.time() < 700


@pytest.mark.parametrize("offsets", [(600, -600), (-600, 600)], ids=["fast", "slow"])
def test_a_clock_that_is_off_and_then_stepped_changes_nothing(
    cluster, redis_server, tmp_path, offsets
):
    clock = FalseClock(tmp_path / "clock", offset=offsets[0])
    cluster.monitor(**clock.env)
    cluster.trigger(**clock.env)
    cluster.monitor()
    began = database_now()
    note = f"echo $TICKWORK_DUE_AT | tee -a {cluster.shared}/due; sleep 0.5"
    task = define(command=note, every=1, max_runs=10, overlap="queue", timeout=60)

    wait_until(lambda: len(cluster.lines("due")) >= 3, "three runs")
    clock.set(offsets[1])
    wait_until(lambda: task.runs.filter(state="succeeded").count() == 10, "ten runs")

    seconds = [began.replace(microsecond=0) + timedelta(seconds=n) for n in range(1, 13)]
    due = [run.due_at for run in task.runs.order_by("pk")]
    assert due == [second for second in seconds if second >= due[0]][:10]
    assert Counter(cluster.lines("due")) == Counter(f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in due)
    assert not Event.objects.exists()
    ended = database_now() + timedelta(seconds=1)
    assert all(a.run.due_at <= a.started_at < a.finished_at < ended for a in Attempt.objects.all())
    assert all(began < chunk.at < ended for chunk in LogChunk.objects.all())
