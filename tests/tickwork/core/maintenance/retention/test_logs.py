from datetime import timedelta

import pytest

from tests.support.domain import define, fresh
from tests.webui.api.support import ship
from tickwork.core.logs import logs
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import measuring, removal
from tickwork.core.models import Attempt, LogChunk
from tickwork.core.models.projects import Storage
from tickwork.core.projects import storage
from tickwork.core.reports import history as reading


def with_logs():
    return set(LogChunk.objects.values_list("attempt__run", flat=True))


def test_logs_go_before_their_runs_but_for_the_last_and_the_last_failure(history):
    task = define()
    old, failed, last = (history.run(task, "text\n", exit_code=code) for code in (0, 1, 0))
    history.expire(days=29)
    assert with_logs() == {old.pk, failed.pk, last.pk}
    assert len(history.expire(days=31)) == 3
    assert with_logs() == {failed.pk, last.pk}

    [report] = reading.report([fresh(old)], history.began)
    assert report.log_expired
    assert report.log_complete
    assert list(logs.pages(report.last_attempt.pk)) == [logs.EXPIRED]

    newer = history.run(task, "text\n", now=history.began + timedelta(days=31))
    history.expire(days=32)
    assert with_logs() == {failed.pk, newer.pk}


def test_a_run_that_printed_nothing_has_no_log_to_expire(history):
    history.submit()
    [attempt] = history.execute()
    history.expire(days=31)
    assert not fresh(attempt).log_expired


@pytest.mark.parametrize("chunks_at_once", [1, 100])
def test_the_oldest_logs_go_when_too_large_and_the_quota_gets_the_room(
    history, monkeypatch, chunks_at_once
):
    monkeypatch.setattr(removal, "CHUNKS_A_BATCH", 3)
    monkeypatch.setattr(measuring, "CHUNKS_A_WEIGHING", chunks_at_once)
    terms = {"quotas": {"stored": "1MiB"}, "retention": {"log_bytes": 2500}}
    project, _ = projects.save("default", terms)
    task = define()
    made = [history.run(task, "é" * 250, "é" * 250) for _ in range(6)]
    assert storage.used(project) == 6000

    Storage.objects.update(is_counted=False)
    history.expire(hours=1)
    assert len(with_logs()) == 6
    storage.finish_counting()
    history.expire(hours=1)
    assert with_logs() == {run.pk for run in made[4:]}
    assert storage.used(project) == 2000


def test_a_download_says_if_its_log_goes_meanwhile(history):
    history.submit()
    [attempt] = history.execute(*["line\n"] * (logs.PAGE_CHUNKS + 1))
    pages = logs.pages(attempt.pk)
    next(pages)
    history.expire(days=31)
    assert list(pages) == [logs.EXPIRED]


def test_output_is_awaited_for_a_day_and_dropped_after_that(history):
    history.keep(log_age="1m")
    history.submit()
    [attempt] = history.execute("one\n", log_chunks=3)
    history.expire(hours=2)
    ship(attempt, "two\n", first=2)
    assert LogChunk.objects.count() == 2

    history.expire(days=2)
    ship(attempt, "three\n", first=3)
    assert not LogChunk.objects.exists()
    Attempt.objects.update(log_chunks=3)  # As a late result would.
    assert Attempt.objects.with_log_complete().get().log_complete


@pytest.mark.mysql
@pytest.mark.parametrize("order", [1, -1], ids=["output first", "expiry first"])
def test_late_output_leaves_no_chunk_behind_in_a_race(history, race, order):
    project, _ = projects.save("default", {"quotas": {"stored": "1MiB"}})
    history.submit()
    [attempt] = history.execute("one\n", log_chunks=2)
    history.add_newest()
    history.expire(days=2)
    race(*[lambda: ship(attempt, "two\n", first=2), lambda: history.expire(days=91)][::order])
    assert history.left() == set()
    assert not LogChunk.objects.exists()
    assert storage.used(project) == 0
