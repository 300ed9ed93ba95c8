"""The hand-written SQL must read and write just what the ORM would."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.domain import fresh
from tests.tickwork.core.support import START, at, define, request_run, start
from tickwork.core.models import Attempt, Definition, Project, Run, Task
from tickwork.core.sql import bulk, definition_cache, limits
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql import tasks as task_sql

pytestmark = pytest.mark.usefixtures("project")

AWKWARD = ["100% %s %(p0)s :p1 ?", "'); DROP TABLE x; --", "\\", "", "雪 🙂"]


def columns(row):
    values = {field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields}
    return {name: (type(value), value) for name, value in values.items()}


@pytest.mark.parametrize("model", [Project, Task, Definition, Run, Attempt])
def test_a_row_is_loaded_as_the_orm_loads_it(node, model):
    Project.objects.update(groups=["default"], retention={"runs": 5})
    attempt = start(node, define(every=60, params={"day": "Monday"}))
    node.finish(attempt, now=at(1.5), outputs={"rows": "7"}, cpu_seconds=0.25)
    expected = model.objects.get()
    loaded = row_sql.load(model, [expected.pk, expected.pk + 1])
    assert [columns(row) for row in loaded.values()] == [columns(expected)]


def test_text_stays_text_in_a_batch():
    task = define()
    bulk.insert(runs := [Run.of(task, due_at=START, reason=text) for text in AWKWARD])
    assert [fresh(run).reason for run in runs] == AWKWARD
    for run, text in zip(runs, reversed(AWKWARD), strict=True):
        run.reason = text
    bulk.update(runs, ["reason"])
    assert [fresh(run).reason for run in runs] == AWKWARD[::-1]


def test_mappings_that_are_only_equal_are_each_stored_as_they_are():
    task = define()
    bulk.insert(runs := [Run.of(task, due_at=START, params={"n": n}) for n in (1, True, 1.0)])
    assert [type(fresh(run).params["n"]) for run in runs] == [int, bool, float]


@pytest.mark.parametrize("fraction", [0, 1, 500_000])
def test_an_instant_is_written_so_that_the_orm_finds_it(fraction):
    instant = (START + timedelta(microseconds=fraction)).astimezone(ZoneInfo("Asia/Kathmandu"))
    bulk.insert([run := Run.of(define(), due_at=instant)])
    assert Run.objects.get(due_at=instant) == run


def test_only_open_attempts_of_its_own_count_against_a_limit(node):
    task, other = define(concurrency=5, retries=1, retry_delay=0), define("other")
    failed, _, _ = start(node, task), start(node, task), start(node, other)
    node.finish(failed, exit_code=1, now=START)
    request_run(task, not_before=at(60))
    assert limits.in_use([task.limit_id]) == {task.limit_id: 1}
    node.claim(now=START)
    assert limits.in_use([task.limit_id]) == {task.limit_id: 2}


def test_a_trigger_reads_a_definition_once_unless_it_is_large(
    monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr(definition_cache, "_kept", {})
    small, large = define("small"), define("large", stdin="x" * definition_cache.LONGEST_KEPT)
    task_sql.add_definitions([small, large])
    with django_assert_num_queries(0):
        task_sql.add_definitions([small])
    with django_assert_num_queries(1):
        task_sql.add_definitions([small, large])
    assert (small.spec.name, large.spec.name) == ("small", "large")
