import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import P, fields_at_fault


def test_a_lock_is_set_read_and_forgotten(api):
    task = define(locks=["db"], concurrency=None)
    runs = [request_run(task).pk for _ in range(3)]
    assert api.get(f"{P}/locks/db")["capacity"] == 1
    api.put(f"{P}/locks/db", {"capacity": 3}, status=201)
    api.put(f"{P}/locks/db", {"capacity": 2})
    PaperNode().claim()
    assert api.get(f"{P}/locks/db") == {
        "name": "db",
        "capacity": 2,
        "declared": True,
        "tasks": ["job"],
        "holders": runs[:2],
        "waiting": 1,
        "first_waiting": runs[2:],
    }
    assert api.send("DELETE", f"{P}/locks/db").status_code == 204
    assert api.send("DELETE", f"{P}/locks/db").status_code == 404
    assert api.get(f"{P}/locks/db")["capacity"] == 1
    assert api.send("GET", f"{P}/locks/DB").status_code == 404


def test_locks_are_listed_by_name_a_page_at_a_time(api):
    define(locks=["c", "a", "b"])
    first = api.get(f"{P}/locks?limit=2")
    second = api.get(f"{P}/locks?limit=2&cursor={first['next']}")
    assert [lock["name"] for lock in first["items"] + second["items"]] == ["a", "b", "c"]
    assert second["next"] is None


@pytest.mark.parametrize(
    ("name", "body", "field"),
    [("db", {}, "capacity"), ("db", {"capacity": -1}, "capacity"), ("-", {"capacity": 1}, "name")],
)
def test_a_bad_lock_is_refused(api, name, body, field):
    assert field in fields_at_fault(api.send("PUT", f"{P}/locks/{name}", body), 422)
    assert api.get(f"{P}/locks")["items"] == []


def test_a_node_says_what_is_reserved_of_it(api):
    api.post(f"{P}/runs", {"command": "true", "cpus": 1.5, "memory": "1GiB"}, status=201)
    PaperNode(cpus=2, memory=2**32).claim()
    [node] = api.get("/nodes")["items"]
    fields = ("cpus", "cpus_reserved", "memory", "memory_reserved", "enforcement")
    assert [node[field] for field in fields] == [2, 1.5, 2**32, 2**30, "watch"]
