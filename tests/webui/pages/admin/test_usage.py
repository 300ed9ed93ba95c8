"""Usage and quotas, as pages, as CSV and in the API."""

import hashlib

import pytest

from tests.support.domain import PaperNode
from tests.support.teams import api_as, console_as, make_project
from tests.tickwork.core.support import HOUR, START, at, define, request_run, start
from tests.webui.api.support import Api, P, fields_at_fault
from tests.webui.pages.support import count_queries, words
from tickwork.core.accounts import tokens
from tickwork.core.reports.statistics import rolling

JANUARY = "?since=2030-01-01&until=2030-01-31"
HEADER = '"project","day","runs","executions","slot_seconds","cpu_seconds","memory_gib_hours"'
OURS = '"default","2030-01-01",1,1,3600,1.5,2'
THEIRS = '"\'2030","2030-01-01",1,1,3600,1.5,0'


def use(project):
    node, other = PaperNode(now=START), make_project("2030")
    for task in (define(memory="2GiB"), define(project=other.name)):
        node.finish(start(node, task), now=at(HOUR), cpu_seconds=1.5)
    rolling.roll_up(at(HOUR))
    return other


def test_a_member_gets_the_own_project_and_a_superuser_all_in_one_file(project, console):
    use(project)
    api, root = api_as(project, "viewer"), Api(tokens.create_for_superuser("root"))
    viewer, export = console_as(project, "viewer"), f"/settings/usage/export{JANUARY}"

    figures = {"runs": 1, "executions": 1, "slot_seconds": 3600, "cpu_seconds": 1.5}
    figures["memory_gib_hours"] = 2
    assert api.get(f"{P}/usage{JANUARY}") == {
        "since": "2030-01-01",
        "until": "2030-01-31",
        "total": figures,
        "items": [{"project": "default", "day": "2030-01-01", **figures}],
    }
    for own in (api.send("GET", f"{P}/usage{JANUARY}&format=csv"), viewer.get(export)):
        assert own.text.splitlines() == [HEADER, OURS]
    for whole in (root.send("GET", f"/usage{JANUARY}&format=csv"), console.get(f"{export}&all=1")):
        assert whole.text.splitlines() == [HEADER, THEIRS, OURS]
    assert viewer.get(f"{export}&all=1").status_code == 403
    assert "all projects" not in words(viewer.get("/settings/usage"))
    assert "all projects" in words(console.get("/settings/usage"))


def test_the_page_shows_the_days_in_a_fixed_number_of_queries(project, console):
    path = f"/settings/usage{JANUARY}"
    assert "Nothing was used" in words(console.get(path))
    queries = count_queries(console, path)

    use(project)

    assert "Tue 1 Jan 2030 1 1 3,600 1.5 2.000" in words(console.get(path))
    assert count_queries(console, path) == queries


@pytest.mark.parametrize("query", ["since=soon", "since=0001-01-01", "since=2000-01-01"])
def test_a_bad_period_is_refused_with_its_cause(project, console, query):
    for path in ("/settings/usage", "/settings/usage/export"):
        response = console.get(f"{path}?{query}&until=2030-01-01")
        assert response.status_code == 422
        assert "This period cannot be shown" in words(response)
    answer = api_as(project, "viewer").send("GET", f"{P}/usage?{query}&until=2030-01-01")
    assert "since" in fields_at_fault(answer, 422)


def test_each_quota_stands_beside_its_use(project, console):
    assert "This project has no quota" in words(console.get("/settings/quotas"))
    task = define(cpus=1.5, memory="1GiB")
    start(PaperNode(now=START), task), request_run(task)
    make_project("default", quotas={"cpus": 4, "queued": 1, "stored": "1MiB", "priority": 7})
    api = api_as(project, "operator")

    answer = api.get(f"{P}/quotas")

    assert [tuple(item.values()) for item in answer["items"]] == [
        ("running", None, 1),
        ("cpus", 4, 1.5),
        ("memory", None, 1024**3),
        ("queued", 1, 1),
        ("tasks", None, 1),
        ("stored", 1024**2, 0),
        ("priority", 7, None),
        ("rate", None, None),
    ]
    assert answer["reached"] == ["queued"]
    for path in ("/settings/usage", "/settings/quotas"):
        assert "Queued runs Reached 1 1 Requests are refused" in words(console.get(path))
    assert "may have 1 queued run" in api.post(f"{P}/tasks/job/runs", status=409)["detail"]


def test_a_checksum_tells_nothing_of_another_projects_file(project):
    ours, theirs = api_as(project, "editor"), api_as(make_project("other"), "editor")
    theirs.post("/projects/other/uploads", b"pending")
    theirs.put("/projects/other/scripts/a.sh", b"in use", status=201)

    def apply(content, **options):
        script = {"name": "b.sh", "sha256": hashlib.sha256(content).hexdigest()}
        return ours.send("POST", f"{P}/apply", {"files": [{"scripts": [script]}], **options})

    for content in (b"pending", b"in use"):
        assert apply(content).json() == apply(b"nobody has this").json()
        assert apply(content).status_code == 422
        assert apply(content, dry_run=True).json()["missing"]
        ours.post(f"{P}/uploads", content)
        assert apply(content).status_code == 200
