from datetime import timedelta

import pytest

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.runs.workflows.support import Crew, reason_of, states, step, workflow
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Node
from tickwork.core.monitoring import parent_checks
from tickwork.core.submitting import requests


@pytest.fixture
def crews(project):
    Crew("db-1", groups=["db"])
    return [Crew(f"web-{n}", groups=["web"]) for n in range(3)]


def everywhere(**fields):
    return define(broadcast=True, group="web", **fields)


def test_each_live_node_of_the_group_gets_one_child_and_its_index(crews):
    nodes.set_drained("web-1", True)
    run = crews[0].start(everywhere(params={"age": 7}), params={"age": 30})
    crews[2].take()

    told = [crews[n].variables(f"web-{n}") for n in (0, 2)]
    names = ("BROADCAST_INDEX", "BROADCAST_TOTAL", "PARAM_AGE")
    assert [[env[f"TICKWORK_{name}"] for name in names] for env in told] == [
        ["0", "2", "30"],
        ["1", "2", "30"],
    ]
    assert [crew.play() for crew in crews] == [["web-0"], [], ["web-2"]]
    assert (fresh(run).state, fresh(run).reason) == ("succeeded", "2 nodes succeeded")


def test_a_broadcast_waits_for_a_node_of_its_group(project):
    run = Crew("db-1", groups=["db"]).start(everywhere())

    assert (fresh(run).state, reason_of(run)) == ("queued", "no live node in group web")


def test_each_child_has_the_retries_and_a_rerun_goes_only_where_it_failed(crews):
    run = request_run(everywhere(retries=1, retry_delay=0))

    played = [crew.play(failing=["web-1"]) for crew in crews]
    assert played == [["web-0"], ["web-1", "web-1"], ["web-2"]]
    assert (fresh(run).reason, fresh(run).attempt_count) == ("1 node did not succeed: web-1", 1)

    again, _ = requests.rerun(run.pk, by="ada", now=database_now())
    assert [crew.play() for crew in crews] == [[], ["web-1"], []]
    assert fresh(again).state == "succeeded"


def test_a_node_that_has_gone_does_not_hold_up_the_broadcast(crews):
    run = crews[0].start(everywhere())
    crews[0].play()
    nodes.leave(crews[1].session_id, database_now())

    parent_checks.give_up_on_lost_nodes(database_now())
    assert states(run) == {"web-0": "succeeded", "web-1": "stopped", "web-2": "queued"}
    crews[2].play()

    assert fresh(run).state == "failed"
    assert run.children.get(step="web-1").reason == "node web-1 has gone"


def test_a_step_can_be_broadcast(crews):
    steps = [step("build"), step("deploy", "build", broadcast=True), step("check", "deploy")]
    run = crews[0].start(workflow(steps, group="web"))
    crews[0].end("build", outputs={"version": "7"})

    env = crews[0].variables("web-0")
    assert (env["TICKWORK_STEP"], env["TICKWORK_INPUT_VERSION"]) == ("deploy", "7")
    assert [crew.play() for crew in crews] == [["web-0"], ["web-1"], ["web-2", "check"]]
    assert fresh(run).state == "succeeded"


def test_nodes_that_have_not_beaten_since_an_outage_are_not_left_out(crews):
    Node.objects.update(beat_at=database_now() - timedelta(minutes=4))

    assert list(states(crews[0].start(everywhere()))) == ["web-0", "web-1", "web-2"]
