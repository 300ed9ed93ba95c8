import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import P, fields_at_fault

LISTS = [f"{P}/tasks", f"{P}/runs", f"{P}/scripts", "/nodes", "/events"]


def ids(listing):
    return [item["id"] for item in listing["items"]]


def test_pages_go_from_the_newest_and_are_not_shifted_by_new_rows(api):
    task = define()
    runs = [request_run(task).pk for _ in range(4)]

    first = api.get(f"{P}/runs?limit=2")
    request_run(task)
    second = api.get(f"{P}/runs?limit=2&cursor={first['next']}")

    assert ids(first) + ids(second) == runs[::-1]
    assert second["next"] is None


def test_runs_are_filtered_by_task_and_state(api):
    a, b = define("a"), define("b")
    stopped, queued, other = (request_run(task).pk for task in (a, a, b))
    api.post(f"/runs/{stopped}/stop")

    assert ids(api.get(f"{P}/runs?task=a")) == [queued, stopped]
    assert ids(api.get(f"{P}/runs?state=queued")) == [other, queued]
    assert ids(api.get(f"{P}/runs?task=a&state=stopped")) == [stopped]
    assert ids(api.get(f"{P}/runs?task=&state=&cursor=&limit=")) == [other, queued, stopped]
    for unknown in ("A", "a%20", "%00", "%F0%9F%99%82"):
        assert ids(api.get(f"{P}/runs?task={unknown}")) == []


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=1001",
        "limit=x",
        "cursor=-1",
        "cursor=%C2%B2",
        f"cursor={2**70}",
        "state=x",
    ],
)
def test_a_bad_parameter_is_named(api, query):
    for path in LISTS:
        problems = fields_at_fault(api.send("GET", f"{path}?{query}"), 422)
        assert list(problems) == [query.partition("=")[0]]


def test_a_misspelt_filter_does_not_list_everything(api):
    problems = fields_at_fault(api.send("GET", f"{P}/runs?status=failed"), 422)

    assert "state" in problems["status"]


def test_a_list_takes_as_many_queries_for_many_items_as_for_few(api):
    def add(name):
        api.put(f"{P}/scripts/{name}", b"true", status=201)
        task = define(name, script=name, group=name)
        for _ in range(3):
            request_run(task)
        node = PaperNode(name, groups=[name])
        node.finish(*node.claim())
        node.claim()
        api.post("/hold")
        api.post("/release")

    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            assert api.get(f"{path}?limit=1000")["items"]
        return len(captured)

    add("first")
    for_few = [queries(path) for path in LISTS]
    for number in range(3):
        add(f"more-{number}")

    assert [queries(path) for path in LISTS] == for_few
