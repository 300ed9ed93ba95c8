"""Workflows, broadcasts and submitted runs, through the API."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import PaperNode, define
from tests.webui.api.support import P, fields_at_fault, ship

NIGHTLY = {
    "params": {"day": {"required": True}, "rows": 10},
    "defaults": {"stop_grace": 10},
    "steps": [
        {"name": "extract", "command": "true", "retries": 0},
        {"name": "load", "command": "true", "after": ["extract"]},
    ],
}


def start_nightly(api, node):
    api.put(f"{P}/tasks/nightly", NIGHTLY, status=201)
    run = api.post(f"{P}/tasks/nightly/runs", {"params": {"day": "monday"}}, status=201)
    node.open_parents()
    return run["id"]


def children(api, run_id):
    return {run["step"]: run for run in api.get(f"{P}/runs?parent={run_id}")["items"]}


def test_a_workflow_is_answered_as_given_and_can_be_sent_back(api):
    task = api.put(f"{P}/tasks/nightly", NIGHTLY, status=201)

    assert (task["steps"], task["defaults"]) == (NIGHTLY["steps"], NIGHTLY["defaults"])
    assert task["params"]["rows"]["type"] == "integer"
    assert api.put(f"{P}/tasks/nightly", api.get(f"{P}/tasks/nightly")) == task


@pytest.mark.parametrize(("method", "path"), [("PUT", "tasks/loop"), ("POST", "runs")])
def test_a_cycle_is_refused_with_its_path(api, method, path):
    steps = [{"name": a, "command": "true", "after": [b]} for a, b in ("ab", "ba")]

    problems = fields_at_fault(api.send(method, f"{P}/{path}", {"steps": steps}), 422)

    assert "a -> b -> a" in problems["steps"]


def test_a_parent_and_its_children_name_each_other(api):
    run_id = start_nightly(api, PaperNode())

    parent, steps = api.get(f"/runs/{run_id}"), children(api, run_id)

    assert (parent["state"], parent["node"]) == ("running", None)
    assert parent["attempts"][0]["node"] is None
    assert parent["params"] == {"day": "monday", "rows": 10}
    assert list(steps) == ["load", "extract"]
    load = steps["load"]
    assert (load["task"], load["parent"], load["state"]) == (None, run_id, "waiting")
    assert load["after"] == [steps["extract"]["id"]]
    assert load["reason"] == "waiting for step extract"


def test_a_rerun_keeps_a_step_with_its_log_and_outputs_unless_told_not_to(api):
    node = PaperNode()
    run_id = start_nightly(api, node)
    [extract] = node.claim()
    ship(extract, "extracted\n")
    node.finish(extract, log_chunks=1, outputs={"rows": "3"})
    node.finish(*node.claim(), exit_code=1)
    assert api.get(f"/runs/{run_id}")["log_complete"]

    again = api.post(f"/runs/{run_id}/rerun", status=201)
    afresh = api.post(f"/runs/{run_id}/rerun", {"keep_succeeded": False}, status=201)
    node.open_parents()

    kept = children(api, again["id"])["extract"]
    assert (again["carries_on"], afresh["carries_on"]) == (run_id, None)
    assert (kept["carries_on"], kept["attempts"]) == (extract.run_id, [])
    assert kept["outputs"] == {"rows": "3"}
    assert api.download(f"/runs/{kept['id']}/log")[1] == b"extracted\n"
    assert "keep" in fields_at_fault(api.send("POST", f"/runs/{run_id}/rerun", {"keep": 1}), 422)


def test_a_one_off_run_waits_for_another_and_can_be_withdrawn(api):
    define()
    first = api.post(f"{P}/runs", {"task": "job"}, status=201)
    body = {"command": "true", "after": [first["id"]], "not_before": "2100-01-01T00:00:00Z"}
    second = api.post(f"{P}/runs", body, status=201)
    PaperNode().claim()

    assert (first["task"], second["task"], second["state"]) == ("job", None, "waiting")
    assert (second["after"], second["not_before"]) == (body["after"], body["not_before"])
    assert api.post(f"/runs/{second['id']}/withdraw")["state"] == "stopped"
    fields_at_fault(api.send("POST", f"/runs/{first['id']}/withdraw"), 409)


def test_a_batch_is_answered_in_order_and_once_for_its_key(api):
    define(params={"n": 0})
    batch = {"runs": [{"task": "job", "params": {"n": n}} for n in range(1000)]}
    key = {"Idempotency-Key": "import-1"}

    with CaptureQueriesContext(connection) as queries:
        answer = api.post(f"{P}/runs/batch", batch, status=201, **key)

    assert len(queries) < 100
    assert [run["params"]["n"] for run in answer["items"]] == list(range(1000))
    assert api.post(f"{P}/runs/batch", batch, status=200, **key) == answer
    other = api.send("POST", f"{P}/runs/batch", {"runs": [{"task": "job"}]}, **key)
    assert list(fields_at_fault(other, 422)) == ["Idempotency-Key"]


@pytest.mark.parametrize(
    "rest",
    [[{"task": "nothing"}], [{"comand": "true"}], [7], [{"command": "true"}] * 1000],
    ids=["no task", "bad field", "no object", "too many"],
)
def test_a_bad_batch_queues_nothing(api, rest):
    response = api.send("POST", f"{P}/runs/batch", {"runs": [{"command": "true"}, *rest]})

    assert list(fields_at_fault(response, 422)) == ["runs"]
    assert api.get(f"{P}/runs")["items"] == []


def test_a_list_of_runs_reads_no_definition(api):
    start_nightly(api, PaperNode())

    with CaptureQueriesContext(connection) as queries:
        assert len(api.get(f"{P}/runs")["items"]) == 3

    assert not [query for query in queries if "_definition" in query["sql"]]


@pytest.mark.parametrize("parent", ["x", "0", 2**70])
def test_a_bad_parent_is_named(api, parent):
    assert list(fields_at_fault(api.send("GET", f"{P}/runs?parent={parent}"), 422)) == ["parent"]
