from datetime import timedelta

import pytest

from monitor.rounds import run_repairs
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.teams import api_as, console_as, make_project
from tests.tickwork.core.maintenance.transfer.support import P, full_shop, small_shop
from tests.tickwork.core.runs.workflows.support import Crew, reason_of, states, step, workflow
from tests.webui.api.support import Api, ship
from tickwork.common.errors import Conflict
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.delivery import sending
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import housekeeping, sweeping
from tickwork.core.maintenance.transfer import freezing
from tickwork.core.maintenance.transfer.loading import Loader
from tickwork.core.models import Attempt, Project, Rollup, Run, Task
from tickwork.core.monitoring import parent_checks, repair, task_checks, unannounced
from tickwork.core.planning import planning
from tickwork.core.runs import attempts, control
from tickwork.core.runs.events import task_events
from tickwork.core.runs.outcomes import Result


def test_a_frozen_project_starts_nothing_and_its_neighbour_goes_on(here):
    queued = small_shop()
    due_at = Task.objects.get().next_at
    here.export()
    other = request_run(define())
    assert planning.plan_due(due_at + timedelta(days=1)) == []
    node = PaperNode()
    assert [attempt.run_id for attempt in node.claim()] == [other.pk]
    assert reason_of(queued) == "its project is being moved to another installation"

    here.cancel_export()
    assert [attempt.run_id for attempt in node.claim()] == [queued.pk]
    assert [task.name for task in planning.plan_due(due_at)] == ["bill"]


def test_changes_are_refused_with_the_cause_and_reads_are_not(here):
    queued, shop = small_shop(), Project.named("shop")
    member, root = api_as(shop, "admin"), Api(tokens.create_for_superuser("root"))
    console = console_as(shop, "admin")
    here.export()
    for api in (member, root):
        for method, path in (("POST", f"{P}/tasks/bill/runs"), ("POST", f"/runs/{queued.pk}/stop")):
            response = api.send(method, path, {})
            assert (response.status_code, response["Retry-After"]) == (503, "5")
            assert "shop is being moved" in response.json()["detail"]
        assert api.get(f"/runs/{queued.pk}")["reason"] == freezing.REASON
    assert [root.send(method, P, {}).status_code for method in ("PUT", "DELETE")] == [503, 503]
    assert b"is being moved between" in console.get(f"{P}/tasks").content
    assert console.post(f"{P}/tasks/bill/run").status_code == 409
    here.cancel_export()
    member.post(f"{P}/tasks/bill/runs", {}, status=201)


def test_it_waits_for_the_result_then_for_the_output_and_holds_the_retry(here, there):
    make_project("shop")
    run, node = request_run(define(project="shop", retries=1, retry_delay=0)), PaperNode()
    (attempt,) = node.claim()
    awaited = []

    def help_along(what):
        awaited.append(what)
        if len(awaited) == 1:
            node.finish(attempt, exit_code=1, log_chunks=1)
        else:
            ship(attempt, "last words\n")

    here.export(wait=60, on_wait=help_along)
    assert awaited[0] == f"1 run ({run.pk}) to end"
    assert awaited[1].startswith(f"the output of 1 run ({run.pk}) from node node-1")
    assert node.claim() == []
    there.start(here.finish(there.import_from(here)))
    with there:
        assert Attempt.objects.get().chunks.get().text == "last words\n"
        assert set(Rollup.objects.values_list("failed", flat=True)) == {1}
        assert [attempt.number for attempt in PaperNode().claim()] == [2]


def test_at_the_deadline_the_project_goes_on_as_before(here):
    first, node = small_shop(), PaperNode()
    (attempt,) = node.claim()
    second, due_at = request_run(first.task), fresh(first.task).next_at
    with pytest.raises(Conflict, match=rf"Gave up waiting for 1 run \({first.pk}\) to end"):
        here.export()
    assert not here.file.exists()
    assert (fresh(second).state, fresh(first.task).next_at) == ("queued", due_at)
    assert node.claim() == []

    node.finish(attempt, ending="lost")
    with pytest.raises(Conflict, match="add --lose-output"):
        here.export()
    here.export(may_lose_output=True)


def test_a_broadcast_that_has_begun_is_waited_for(here):
    make_project("shop")
    crew = Crew()
    run = request_run(define(project="shop", broadcast=True))
    crew.open_parents()
    here.export(wait=60, on_wait=lambda what: crew.play())
    assert fresh(run).state == "succeeded"


def test_a_cleanup_is_waited_for_and_not_held_back(here):
    make_project("shop")
    crew = Crew()
    steps = [step("work"), step("tidy", "work", when="always")]
    run = crew.start(workflow(steps, project="shop"))
    control.stop(run.pk, by="ada", now=database_now())

    def help_along(_):
        [name] = crew.executing
        crew.end(name, ending="stopped" if name == "work" else "exited", log_chunks=0)

    here.export(wait=30, on_wait=help_along)
    assert states(run) == {"work": "stopped", "tidy": "succeeded"}


@pytest.mark.parametrize("is_workflow", [False, True])
@pytest.mark.parametrize(
    ("misfire", "expected"),
    [("skip", [("missed", 3)]), ("once", [("missed", 2), ("queued", 1)])],
)
def test_a_run_that_was_held_back_costs_no_due_time(
    here, monkeypatch, is_workflow, misfire, expected
):
    make_project("shop")
    work = {"command": None, "steps": [step("a")]} if is_workflow else {}
    task = define(project="shop", every=3600, misfire=misfire, **work)
    held = request_run(task)
    PaperNode().open_parents()
    here.export()
    later = task.next_at + timedelta(hours=2.5)
    monkeypatch.setattr(freezing, "database_now", lambda: later)
    here.cancel_export()
    planning.plan_due(later)

    planned = task.runs.exclude(pk=held.pk).order_by("due_at")
    assert list(planned.values_list("state", "count")) == expected
    assert fresh(held).state == ("running" if is_workflow else "queued")


def test_a_task_that_a_last_request_defines_is_frozen_too(here):
    small_shop()
    node = PaperNode()
    (attempt,) = node.claim()

    def slip_through(what):
        request_run(define("late", project="shop", every=3600))
        node.finish(attempt)

    here.export(wait=60, on_wait=slip_through)
    assert (node.claim(), planning.next_moment()) == ([], None)


def test_listeners_that_an_error_has_held_back_get_their_runs_before_the_move(here, monkeypatch):
    make_project("shop")
    run = request_run(define("export", project="shop"))
    load = define("load", project="shop", on=[{"task": "export"}])
    [attempt], now = PaperNode().claim(), database_now()
    result = Result(
        token=attempt.token, ending="exited", exit_code=0, finished_at=now, log_chunks=0
    )
    with monkeypatch.context() as patch:
        patch.setattr(task_events, "_event", lambda *_: 1 / 0)
        attempts.record_alone(result, now)

    with pytest.raises(Conflict, match=rf"the tasks that listen to 1 run \({run.pk}\)"):
        here.export()
    here.export(wait=60, on_wait=lambda _: unannounced.announce_again(database_now()))

    assert list(load.runs.values_list("state", "reason")) == [("paused", freezing.REASON)]


def test_a_timed_pause_keeps_its_end(here, there):
    small_shop()
    now = database_now()
    terms = tasks.Pause(until=now + timedelta(hours=5))
    until = tasks.set_paused(Project.named("shop"), "bill", True, now=now, terms=terms).next_at
    here.move_to(there)
    with there:
        assert Task.objects.values_list("paused", "next_at").get() == (True, until)


def monitor_everything():
    later = database_now() + timedelta(days=2)
    run_repairs(repair.StuckRuns(), later, patience=timedelta(0))
    parent_checks.time_out_workflows(later)
    housekeeping.tidy(later)
    task_checks.LackOfSuccess().note(later)
    for project_id in Project.objects.values_list("pk", flat=True):
        while sweeping.step(project_id, later + timedelta(days=1000)):
            pass
    return sending.waiting_channels(later)


def test_no_monitor_touches_either_copy_at_any_point(here, there, monkeypatch):
    full_shop()
    define("watched", project="shop", expect_success_every=3600)
    projects.save("shop", {"retention": {"latest_runs": 1}})
    count = Run.objects.count()
    here.export()
    assert monitor_everything()  # The source still sends the alerts.
    load = Loader.load

    def load_and_monitor(*arguments):
        load(*arguments)
        assert monitor_everything() == []

    monkeypatch.setattr(Loader, "load", load_and_monitor)
    receipt = there.import_from(here)
    with there:
        assert (monitor_everything(), PaperNode().claim()) == ([], [])
    there.start(here.finish(receipt))
    with there:
        assert Run.objects.count() == count
        assert not Project.named("shop").alert_set.filter(event="no_success").exists()
        flow = Run.objects.get(task__name="flow")
        assert flow.state == "running"
        assert states(flow) == {"a": "succeeded", "b": "queued", "c": "waiting", "ask": "waiting"}
        assert sending.waiting_channels(database_now())
