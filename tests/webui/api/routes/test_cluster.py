import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import fields_at_fault
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes


def test_nodes_are_listed_with_their_state_and_load(api):
    request_run(define())
    PaperNode("busy", groups=["default", "big"]).claim()
    nodes.leave(PaperNode("gone").session_id, database_now())

    listed = api.get("/nodes")["items"]

    assert [(n["name"], n["groups"], n["state"], n["running"]) for n in listed] == [
        ("gone", ["default"], "stopped", 0),
        ("busy", ["big", "default"], "alive", 1),
    ]


def test_a_node_is_drained_and_undrained(api):
    run = request_run(define())
    PaperNode()

    assert api.post("/nodes/node-1/drain")["state"] == "draining"
    assert "draining" in api.get(f"/runs/{run.pk}")["reason"]
    assert api.post("/nodes/node-1/undrain")["state"] == "alive"
    fields_at_fault(api.send("POST", "/nodes/node-2/drain"), 404)


def test_a_hold_is_placed_shown_released_and_recorded(api):
    run = request_run(define())

    held = api.post("/hold", {"reason": "Upgrade"})

    assert (held["held"], held["reason"], held["placed_by"]) == (True, "Upgrade", "token deploy")
    assert api.post("/hold") == api.get("/hold") == held
    assert api.get(f"/runs/{run.pk}")["reason"].endswith("by token deploy: Upgrade")
    assert api.post("/release") == api.get("/hold") == dict.fromkeys(held) | {"held": False}
    assert [event["kind"] for event in api.get("/events")["items"]] == ["released", "held"]


def test_a_bad_reason_places_no_hold(api):
    assert list(fields_at_fault(api.send("POST", "/hold", {"reason": "x" * 501}), 422)) == [
        "reason"
    ]
    assert not api.get("/hold")["held"]


def test_a_node_is_moved_and_reset(api):
    PaperNode()

    moved = api.put("/nodes/node-1/groups", {"groups": ["gpu", "big", "gpu"]})
    reset = api.send("DELETE", "/nodes/node-1/groups").json()

    assert (moved["groups"], moved["own_groups"]) == (["big", "gpu"], ["default"])
    assert (moved["moved"], reset["moved"], reset["groups"]) == (True, False, ["default"])
    assert [event["kind"] for event in api.get("/events")["items"]] == ["node_moved"] * 2


@pytest.mark.parametrize("groups", [[], ["ok", "not ok"], "gpu", ["a"] * 101])
def test_bad_groups_move_nothing(api, groups):
    PaperNode()

    response = api.send("PUT", "/nodes/node-1/groups", {"groups": groups})

    assert list(fields_at_fault(response, 422)) == ["groups"]
    assert nodes.find("node-1").group_names == ["default"]


def test_only_a_crash_can_be_dismissed(api):
    node = PaperNode()
    fields_at_fault(api.send("POST", "/nodes/node-1/dismiss"), 409)
    nodes.declare_crashed(node.session_id, beats=1, now=database_now())

    assert api.post("/nodes/node-1/dismiss")["state"] == "stopped"


def test_results_that_are_yet_to_be_reported_take_no_slots(api):
    task = define(concurrency=None)
    request_run(task), request_run(task), request_run(task)
    assert len(PaperNode(slots=2).claim()) == 3

    assert [node["running"] for node in api.get("/nodes")["items"]] == [2]
