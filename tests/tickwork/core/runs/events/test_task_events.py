"""The end of a run starts the tasks that listen to its task."""

from datetime import timedelta
from functools import partial

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.support.artifacts import leave
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.tickwork.core.runs.events.support import assignment_of, events_of, refusal_of, runs_of
from tests.tickwork.core.support import together
from tickwork.common.errors import Conflict, Invalid
from tickwork.core import queue
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.importing.files import applying
from tickwork.core.maintenance import projects
from tickwork.core.models import EventInput, Listener, Node, Project, QueueEntry, Run
from tickwork.core.monitoring import unannounced
from tickwork.core.planning import planning
from tickwork.core.runs import attempts, control
from tickwork.core.runs.events import task_events
from tickwork.core.runs.outcomes import Result
from tickwork.core.sql import limits
from tickwork.core.submitting import backfill, requests
from tickwork.spec.definition_file import Application

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def node():
    return PaperNode()


def listener(name, task, when="success", **fields):
    return define(name, on=[{"task": task, "when": when}], **fields)


def workflow(name, step, **fields):
    return define(name, command=None, steps=[{"name": "it", **step}], **fields)


def execute(node, task, **result):
    run = request_run(task)
    [attempt] = [each for each in node.claim() if each.run_id == run.pk]
    node.finish(attempt, **result)
    return fresh(run)


def drain(node):
    while claimed := node.claim():
        for attempt in claimed:
            node.finish(attempt)


def apply(*given, project="default", **options):
    file = {"source": "file", "tasks": [{"command": "true", **each} for each in given]}
    asked = Application.model_validate({"files": [file], **options})
    return applying.apply(Project.named(project), asked, by="tester", now=database_now())


def miss(task):
    define(task.name, every="1h", misfire="skip")
    planning.plan_due(fresh(task).next_at + timedelta(minutes=30))


def crash(node, task):
    execute(node, task, ending="lost")


def stop(task):
    control.stop(request_run(task).pk, by="tester", now=database_now())


def end_alone(node, task):
    request_run(task)
    [attempt], now = node.claim(), database_now()
    result = Result(token=attempt.token, ending="exited", exit_code=0, finished_at=now)
    attempts.record_alone(result, now)


def as_a_step(node, task):
    request_run(workflow("flow", {"task": task.name}))
    node.open_parents()
    node.finish(*node.claim())


def as_a_parent(node, task, **fields):
    request_run(define(task.name, **fields))
    node.open_parents()
    node.finish(*node.claim())


ENDINGS = {
    "success": (execute, "success always"),
    "failure": (partial(execute, exit_code=1), "failure always"),
    "crash": (crash, "failure always"),
    "miss": (lambda node, task: miss(task), "failure always"),
    "stop": (lambda node, task: stop(task), "always"),
    "last resort": (end_alone, "success always"),
    "step": (as_a_step, "success always"),
    "broadcast": (partial(as_a_parent, broadcast=True), "success always"),
    "workflow": (
        partial(as_a_parent, command=None, steps=[{"name": "a", "command": "true"}]),
        "success always",
    ),
}


@pytest.mark.parametrize(("end", "started"), ENDINGS.values(), ids=ENDINGS)
def test_every_way_to_end_starts_the_right_listeners_once(node, end, started):
    export = define("export")
    listeners = [listener(when, "export", when) for when in ("success", "failure", "always")]

    end(node, export)

    assert [run.task.name for task in listeners for run in runs_of(task)] == started.split()
    assert QueueEntry.objects.filter(stage="ready").count() == len(started.split())


def test_items_that_are_stopped_before_their_turn_are_events_too(node):
    define("export")
    tidy = listener("tidy", "export", "always")
    run = request_run(
        workflow("flow", {"task": "export", "for_each": [1, 2, 3], "max_parallel": 1})
    )
    for _ in ("the workflow", "its fan-out"):
        node.open_parents()

    control.stop(run.pk, by="tester", now=database_now())

    assert len(runs_of(tidy)) == 3
    assert fresh(run).state == "stopped"


def test_an_event_that_an_error_has_held_back_gets_its_run_from_a_monitor(node, monkeypatch):
    export, load = define("export"), listener("load", "export")
    with monkeypatch.context() as patch:
        patch.setattr(task_events, "_event", lambda *_: 1 / 0)
        end_alone(node, export)
        unannounced.announce_again(database_now())
    assert ([run.state for run in runs_of(export)], runs_of(load)) == (["succeeded"], [])

    for _ in range(2):
        unannounced.announce_again(database_now())

    assert [run.state for run in runs_of(load)] == ["queued"]


def test_an_attempt_that_is_retried_is_no_event(node):
    export, alarm = define("export", retries=1), listener("alarm", "export", "always")

    execute(node, export, exit_code=1)

    assert runs_of(alarm) == []


def test_the_run_is_made_with_the_ending_or_not_at_all(node):
    export, load = define("export"), listener("load", "export")
    request_run(export)
    [attempt] = node.claim()

    with transaction.atomic():
        node.finish(attempt)
        assert len(runs_of(load)) == 1
        transaction.set_rollback(True)
    assert runs_of(load) == []
    node.finish(attempt)
    node.finish(attempt)

    assert len(runs_of(load)) == len(events_of(load)) == 1


def test_a_task_that_nobody_listens_to_pays_no_statement(node):
    define("export"), listener("load", "export")
    plain, flow = define("plain"), workflow("flow", {"command": "true"})

    with CaptureQueriesContext(connection) as sent:
        execute(node, plain)
        execute(node, plain, exit_code=1)
        stop(plain)
        request_run(flow), node.open_parents(), drain(node)

    about = [each["sql"] for each in sent if "listener" in each["sql"] or "_event" in each["sql"]]
    assert about
    assert all("EXISTS" in sql and "tickwork_run" in sql for sql in about)


def test_it_gets_outputs_artifacts_and_the_due_date_also_in_steps_and_reruns(node):
    export = define("export", timezone="Pacific/Auckland")
    load = workflow("load", {"command": "true"}, on={"task": "export"})
    source = request_run(export)
    [attempt] = node.claim()
    theirs = assignment_of(attempt).env
    leave(attempt, {"rows.csv": b"1,2"})
    node.finish(attempt, outputs={"rows": "2"})

    for _ in range(2):
        node.open_parents()
        [step] = node.claim()
        given = assignment_of(step)
        assert [each.name for each in given.inputs] == ["export/rows.csv"]
        assert given.env.items() >= {
            ("TICKWORK_INPUT_ROWS", "2"),
            ("TICKWORK_INPUT_EXPORT__ROWS", "2"),
            ("TICKWORK_EVENT", "task"),
            ("TICKWORK_EVENT_TASK", "export"),
            ("TICKWORK_EVENT_RUN_ID", str(source.pk)),
            ("TICKWORK_EVENT_STATE", "succeeded"),
            ("TICKWORK_DUE_LOCAL", theirs["TICKWORK_DUE_LOCAL"]),
        }
        node.finish(step)
        requests.rerun(runs_of(load)[-1].pk, by="tester", now=database_now())
    assert len(events_of(load)) == 1


def test_a_run_whose_inputs_are_gone_fails_and_says_so(node):
    export, _ = define("export"), listener("load", "export")
    source = request_run(export)
    [attempt] = node.claim()
    leave(attempt, {"rows.csv": b"1,2"})
    node.finish(attempt)
    Run.objects.filter(pk=source.pk).delete()

    assert "the artifacts of export have expired" in refusal_of(*node.claim())


def test_several_tasks_are_awaited_for_one_due_date(node):
    a, b, both = define("a"), define("b"), listener("both", ["a", "b"], group="idle")

    execute(node, a, outputs={"n": "old"})
    execute(node, b, exit_code=1)
    latest = execute(node, a, outputs={"n": "new"})
    assert runs_of(both) == []
    last = execute(node, b)
    [event] = events_of(both)
    assert event.summary == f"run {latest.pk} of a and run {last.pk} of b succeeded"
    assert event.run.due_at == last.due_at

    execute(node, a)
    assert len(runs_of(both)) == 1, "b's success has been used"
    requests.rerun(latest.pk, by="tester", now=database_now())
    drain(node)
    assert len(runs_of(both)) == 2, "but what is done again is passed on again"


def test_backfills_are_joined_date_by_date(node):
    define("a", cron="0 2 * * *"), define("b", cron="0 3 * * *", timezone="Asia/Tokyo")
    both = listener("both", ["a", "b"], max_queued=1, group="idle")

    for name, first in (("a", 1), ("b", 2)):
        days = backfill.BackfillRequest(start=f"2020-05-0{first} 00:00", end="2020-05-04 23:00")
        backfill.start(both.project, name, days, by="tester", now=database_now())
        drain(node)

    assert [(run.due_at.day, run.state, run.is_backfill) for run in runs_of(both)] == [
        (day, "queued", True) for day in (2, 3, 4)
    ]


@pytest.mark.parametrize("order", ["aaabbb", "bbabaa", "abbaab"])
def test_hourly_tasks_are_joined_hour_by_hour_whichever_is_ahead(node, order):
    both = listener("both", [define(name, cron="0 * * * *").name for name in "ab"], group="idle")
    hours = backfill.BackfillRequest(start="2020-05-01 01:00", end="2020-05-01 03:00")
    for name in "ab":
        backfill.start(both.project, name, hours, by="tester", now=database_now())

    executing = {}
    for name in order:
        executing |= {attempt.run.task.name: attempt for attempt in node.claim()}
        node.finish(executing.pop(name))

    assert [run.due_at.hour for run in runs_of(both)] == [1, 2, 3]
    for each in EventInput.objects.all():
        assert each.source.due_at == each.run.due_at


def test_hours_that_end_out_of_order_are_not_joined_with_each_other(node):
    names = [define(name, cron="0 * * * *", concurrency=None).name for name in "ab"]
    both = listener("both", names, group="idle")
    hours = backfill.BackfillRequest(start="2020-05-01 01:00", end="2020-05-01 02:00")
    for name in names:
        backfill.start(both.project, name, hours, by="tester", now=database_now())
    executing = {f"{each.run.task.name}{each.run.due_at.hour}": each for each in node.claim()}

    for name in ("b1", "a2", "a1", "b2"):
        node.finish(executing[name])

    assert [run.due_at.hour for run in runs_of(both)] == [1, 2]


@pytest.mark.mysql
def test_endings_at_once_neither_deadlock_nor_lose_or_double_a_run(node):
    made = [listener("late", define("first").name, concurrency=None), define("a"), define("b")]
    both = listener("both", ["a", "b"], group="idle")
    define("first", on=[{"task": "a"}, {"task": "b"}], concurrency=None)

    def deadlocks():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'"
            )
            return cursor.fetchone()

    before = deadlocks()
    for _ in range(8):
        request_run(made[1]), request_run(made[2])
        queue.release_delayed(database_now())
        together(*(partial(node.finish, attempt) for attempt in node.claim()))

    assert len(runs_of(both)) == 8
    assert len(events_of(tasks.find(both.project, "first"))) == 16
    assert deadlocks() == before


@pytest.mark.mysql
def test_an_ending_does_not_wait_for_its_listeners_limit(node):
    export, load = define("export"), listener("load", "export")
    request_run(export)
    [attempt] = node.claim()

    with transaction.atomic():
        limits.lock([load.limit_id])
        together(partial(node.finish, attempt))

    assert queue.release_delayed(database_now()) == 1
    assert [each.run.task for each in node.claim()] == [load]


def test_a_circle_is_refused():
    define("a"), listener("b", "a"), workflow("flow", {"task": "b"})

    with pytest.raises(Invalid, match=r"on: .* for ever: a -> a"):
        listener("a", "a")
    with pytest.raises(Invalid, match="on: These would start each other"):
        listener("a", "b", "failure")
    with pytest.raises(Invalid, match="on: These would start each other"):
        workflow("flow", {"task": "b"}, on={"task": "b"})
    listener("c", "b")
    with pytest.raises(Invalid, match="These would start each other"):
        workflow("c", {"task": "a"}, on={"task": "b"})
    assert Listener.objects.count() == 2


def test_an_apply_takes_any_order_and_is_judged_as_a_whole():
    apply({"name": "b", "on": [{"task": "a"}]}, {"name": "a"})
    apply({"name": "a", "on": [{"task": "b"}]}, {"name": "b"})

    with pytest.raises(Invalid, match=r"files.0.tasks.\d.on: These would start each other"):
        apply({"name": "x", "on": [{"task": "y"}]}, {"name": "y", "on": [{"task": "x"}]})
    with pytest.raises(Invalid, match="no task named 'bb'"):
        apply({"name": "x", "on": [{"task": "bb"}]})
    with pytest.raises(Invalid, match="The task b still starts these tasks: a"):
        apply({"name": "a", "on": [{"task": "b"}]}, prune=True)
    apply(prune=True)
    assert not Listener.objects.exists()


def test_a_task_that_starts_another_of_its_project_stays():
    export, _ = define("export"), listener("load", "export")

    with pytest.raises(Conflict, match="export still starts these tasks: load"):
        tasks.delete(export.project, "export", by="tester", now=database_now())


class TestAcrossProjects:
    @pytest.fixture(autouse=True)
    def _projects(self):
        projects.save("data", {})

    def test_without_consent_nothing_is_told(self):
        define("export", project="data", shared_with=["other"])

        refusals = []
        for name in ("data/export", "data/absent", "absent/export"):
            with pytest.raises(Invalid) as refusal:
                listener("load", name)
            refusals.append(str(refusal.value).replace(name, "X"))

        assert len(set(refusals)) == 1

    def test_two_tasks_inputs_cannot_share_a_name(self):
        define("export", project="data", shared_with=["default"]), define("data.export")

        with pytest.raises(Invalid, match=r"both be named data\.export"):
            listener("load", ["data/export", "data.export"])

    def test_consent_can_be_withdrawn_and_given_again(self, node):
        export = define("export", project="data", shared_with=["default"])
        load = listener("load", "data/export")
        execute(node, export, outputs={"rows": "2"})
        [first] = node.claim()
        assert assignment_of(first).env["TICKWORK_INPUT_DATA_EXPORT__ROWS"] == "2"
        execute(node, export)

        define("export", project="data")
        execute(node, export)
        node.finish(first)

        assert len(runs_of(load)) == 2
        assert "data/export is no longer shared" in refusal_of(*node.claim())
        listener("load", "data/export", description="An edit keeps the link.")
        tasks.delete(export.project, "export", by="tester", now=database_now())
        execute(node, define("export", project="data", shared_with=["default"]))
        assert len(runs_of(load)) == 3

    def test_a_circle_names_only_what_the_project_may_know(self):
        define("a", shared_with=["data"])
        listener("hidden", "default/a", project="data")
        listener("last", "hidden", project="data", shared_with=["default"])

        with pytest.raises(Invalid, match="data/last") as refusal:
            listener("a", "data/last", shared_with=["data"])
        assert "hidden" not in str(refusal.value)
        listener("a", "data/last")
        with pytest.raises(Invalid, match="for ever"):
            listener("a", "data/last", shared_with=["data"])

    @pytest.mark.mysql
    def test_of_two_saves_at_once_one_is_refused(self):
        def save(project, other):
            try:
                return listener("t", f"{other}/t", project=project, shared_with=[other])
            except Invalid:
                return None

        pairs = ("default", "data"), ("data", "default")
        for _ in range(5):
            for project, other in pairs:
                define("t", project=project, shared_with=[other])
            together(*(partial(save, *pair) for pair in pairs))
            assert Listener.objects.count() == 1


def test_no_task_listens_while_a_node_would_end_runs_without_telling_it(node):
    define("export")
    Node.objects.update(version="")

    with pytest.raises(Invalid, match=r"node-1 is of release 1\.0\.0"):
        listener("load", "export")
    assert not Listener.objects.exists()
