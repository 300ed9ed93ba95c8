"""The examples of workflows and submitted runs, sent as their how-tos send them."""

import json
from pathlib import Path

import pytest

from tests.support.up import Up
from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parent.parent / "examples"
P = "/projects/default"


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("up")) as up:
        yield up


def example(name):
    return json.loads((EXAMPLES / f"{name}.json").read_text())


def define(up, name):
    up.api("PUT", f"{P}/tasks/{name}", json=example(name))


def log_of(up, run):
    """The whole log of a run, which must succeed."""
    path = f"/runs/{run['id']}"
    wait_until(lambda: up.api("GET", path).json()["log_complete"], f"the end of {path}")
    assert up.api("GET", path).json()["state"] == "succeeded"
    return up.api("GET", f"{path}/log").text


def children_at_the_end(up, run):
    assert log_of(up, run) == ""
    children = up.api("GET", f"{P}/runs?parent={run['id']}").json()["items"]
    return {child["step"]: child for child in children}


def test_nightly_report(up):
    define(up, "nightly-report")

    run = up.api("POST", f"{P}/tasks/nightly-report/runs", json={"params": {"region": "us"}})

    steps = children_at_the_end(up, run.json())
    assert log_of(up, steps["report"]) == "us: 120 orders, 3 refunds\n"
    assert log_of(up, steps["tidy"]) == "tidied\n"
    assert steps["alarm"]["state"] == "skipped"


def test_disk_usage(up):
    define(up, "disk-usage")
    wait_until(lambda: up.api("GET", "/nodes").json()["items"], "the trigger to join")

    run = up.api("POST", f"{P}/tasks/disk-usage/runs")

    [child] = children_at_the_end(up, run.json()).values()
    assert log_of(up, child).startswith("node 0 of 1\nFilesystem")


def test_a_batch_of_exports_and_a_one_off_run_after_them(up):
    define(up, "export-customer")

    exports = up.api("POST", f"{P}/runs/batch", json=example("export-batch")).json()["items"]
    after = [run["id"] for run in exports]
    one_off = up.api("POST", f"{P}/runs", json=example("one-off") | {"after": after}).json()

    assert log_of(up, one_off) == "reindexing orders\n"
    assert [log_of(up, run) for run in exports] == [
        "exporting customer 17 as csv\n",
        "exporting customer 18 as json\n",
    ]
