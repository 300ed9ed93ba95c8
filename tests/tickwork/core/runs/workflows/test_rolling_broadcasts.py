import pytest

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import Crew, child, states, step, workflow
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Node
from tickwork.core.monitoring import parent_checks
from tickwork.core.runs import control
from tickwork.core.submitting import requests

NAMES = ["web-1", "web-2", "web-3", "web-10", "web-11"]


class Fleet:
    def __init__(self):
        self.crews = {name: Crew(name, groups=["web"]) for name in reversed(NAMES)}

    def start(self, **fields):
        run = request_run(define(group="web", **fields))
        self.take()
        return run

    def take(self):
        for crew in self.crews.values():
            crew.take()
        return [name for name in NAMES if self.crews[name].executing]

    def end(self, name, exit_code=0):
        self.crews[name].end(name, exit_code=exit_code)
        return self.take()

    def rerun(self, run):
        again, _ = requests.rerun(run.pk, requests.Rerun(), by="ann", now=database_now())
        self.take()
        return again


@pytest.fixture
def fleet(project):
    return Fleet()


@pytest.mark.parametrize("at_once", [2, "50%"])
def test_it_goes_through_the_group_in_order_a_few_at_a_time(fleet, at_once):
    run = fleet.start(broadcast={"at_once": at_once})

    assert fleet.take() == ["web-1", "web-2"]
    assert fleet.end("web-2") == ["web-1", "web-3"]
    assert fleet.end("web-3") == ["web-1", "web-10"]
    assert fleet.end("web-1") == ["web-10", "web-11"]
    assert fleet.crews["web-10"].variables("web-10")["TICKWORK_BROADCAST_INDEX"] == "3"
    fleet.end("web-10")
    fleet.end("web-11")
    assert (fresh(run).state, fresh(run).reason) == ("succeeded", "5 nodes succeeded")


def test_past_max_failures_no_further_node_starts_and_a_rerun_goes_on_with_the_rest(fleet):
    run = fleet.start(broadcast={"at_once": 2, "max_failures": 0})
    fleet.crews["web-1"].end("web-1")  # The turn of web-3 has come, but it has claimed nothing yet.

    assert fleet.end("web-2", exit_code=1) == []
    assert list(states(run).values()) == ["succeeded", "failed", *["skipped"] * 3]
    assert fresh(run).state == "failed"
    assert fresh(run).reason == "1 node did not succeed: web-2; 3 nodes left untouched"
    assert child(run, "web-3").cause == "max_failures"

    again = fleet.rerun(run)
    assert fleet.take() == ["web-2", "web-3"]
    for name in NAMES[1:]:
        fleet.end(name)
    assert fresh(again).state == "succeeded"


def test_a_node_fails_only_once_its_retries_have_and_those_under_way_finish(fleet):
    run = fleet.start(broadcast={"at_once": 2, "max_failures": 1}, retries=1, retry_delay=0)

    assert fleet.end("web-1", exit_code=1) == ["web-1", "web-2"]
    assert fleet.end("web-1", exit_code=1) == ["web-2", "web-3"]
    fleet.end("web-3", exit_code=1)
    assert fleet.end("web-3", exit_code=1) == ["web-2"]
    assert (fleet.end("web-2", exit_code=1), fresh(run).state) == (["web-2"], "running")
    fleet.end("web-2")
    assert list(states(run).values()) == ["failed", "succeeded", "failed", "skipped", "skipped"]


def test_a_failure_that_is_allowed_still_fails_the_run(fleet):
    run = fleet.start(broadcast={"max_failures": "20%"})
    for name in NAMES:
        fleet.end(name, exit_code=int(name == "web-1"))

    assert (fresh(run).state, fresh(run).reason) == ("failed", "1 node did not succeed: web-1")


def test_a_node_that_is_away_at_its_turn_counts_as_a_failure(fleet):
    nodes.set_drained("web-11", True)
    run = fleet.start(broadcast={"at_once": 1})
    nodes.set_drained("web-3", True)
    parent_checks.give_up_on_lost_nodes(database_now())
    assert child(run, "web-3").state == "waiting"  # It may be back in time.

    fleet.end("web-1")
    fleet.end("web-2")
    parent_checks.give_up_on_lost_nodes(database_now())

    assert list(states(run).values()) == ["succeeded", "succeeded", "stopped", "skipped"]
    assert fresh(run).state == "failed"


@pytest.mark.parametrize(("is_drained", "state"), [(False, "failed"), (True, "succeeded")])
def test_a_rerun_does_the_rest_and_fails_for_a_node_that_died_undone(fleet, is_drained, state):
    run = fleet.start(broadcast={"at_once": 1})
    fleet.end("web-1")
    fleet.end("web-2", exit_code=1)
    Node.objects.filter(name="web-2").update(state="crashed", drained=is_drained)

    again = fleet.rerun(run)
    for name in NAMES[2:]:
        fleet.end(name)
    parent_checks.give_up_on_lost_nodes(database_now())

    assert fresh(again).state == state
    assert ("web-2" in fresh(again).reason) is not is_drained


def test_a_rerun_that_could_not_start_forgets_no_success(fleet):
    run = fleet.start(broadcast={"at_once": 1})
    fleet.end("web-1")
    fleet.end("web-2", exit_code=1)
    define(group="web", broadcast={"at_once": 1}, cpus=64)
    second = fleet.rerun(run)
    assert fresh(second).cause == "start_error"
    define(group="web", broadcast={"at_once": 1})

    fleet.rerun(second)

    assert fleet.take() == ["web-2"]


def test_as_a_step_it_is_paused_and_stopped_with_its_workflow(fleet):
    run = request_run(workflow([step("roll", group="web", broadcast={"at_once": 1})]))
    fleet.take()
    control.pause(run.pk, by="ann")
    assert (fleet.end("web-1"), fresh(run).state) == ([], "paused")
    control.resume(run.pk, now=database_now())
    assert fleet.take() == ["web-2"]

    control.stop(run.pk, by="ann", now=database_now())
    fleet.crews["web-2"].end("web-2", ending="stopped")

    assert fresh(run).state == "stopped"
    assert list(states(child(run, "roll")).values()) == ["succeeded", *["stopped"] * 4]
