"""Workflows, broadcasts, one-off runs and parameters, on every page that shows them."""

import re

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.pages.support import count_queries, problems, words
from tickwork.core.db.clock import database_now
from tickwork.core.models import Run
from tickwork.core.submitting import requests

STEPS = [
    {"name": "extract", "command": "true"},
    {"name": "load", "command": "true", "after": ["extract"]},
]
PARAMS = {
    "day": {"required": True},
    "rows": 10,
    "note": "none",
    "dry": {"type": "boolean"},
    "region": {"choices": ["eu", "us"], "default": "eu"},
}
EXTRACT = "nightly \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} extract"


@pytest.fixture
def node(project):
    return PaperNode()


def start(node, name="nightly", steps=STEPS, **fields):
    run = request_run(define(name, command=None, steps=steps, **fields))
    node.open_parents()
    return run


def fail_at_load(node):
    run = start(node, params={"day": "monday"})
    node.finish(*node.claim(), outputs={"rows": "<b>3"})
    node.finish(*node.claim(), exit_code=1)
    return run


def test_a_parent_shows_its_steps_and_the_log_of_one(console, node):
    run = start(node)
    node.claim()

    page = console.get(f"/runs/{run.pk}")

    assert "1 waiting 1 running" in words(page)
    assert "Waiting for step extract" in words(page)
    extract, load = run.children.order_by("pk")
    assert f'data-socket="/runs/{extract.pk}/attempts/1/log"' in page.text
    assert f'href="?child={load.pk}" data-step="load"' in page.text
    assert "It has not started yet" in words(console.get(f"/runs/{run.pk}?child={load.pk}"))
    assert console.get(f"/runs/{run.pk}?child={run.pk}").status_code == 404
    assert "load" not in words(console.get(f"/runs/{run.pk}?state=running")).partition("Gantt")[2]
    assert EXTRACT in words(console.get("/nodes"))
    assert "A workflow of 2 steps" in words(console.get("/tasks"))


def test_a_parents_page_stays_small_however_many_steps_it_has(console, node):
    few = start(node)
    many = start(node, "wide", [{"name": f"s{n}", "command": "true"} for n in range(120)])

    assert console.get(f"/runs/{many.pk}").text.count('<a class="name"') == 50
    assert "s119" in words(console.get(f"/runs/{many.pk}?page=3"))
    assert count_queries(console, f"/runs/{many.pk}") <= count_queries(console, f"/runs/{few.pk}")


def test_a_workflows_retry_counts_each_step_once_and_charts_both_tries(console, node):
    run = start(node, retries=1, retry_delay=0)
    node.finish(*node.claim())
    node.finish(*node.claim(), exit_code=1)
    node.open_parents()
    node.finish(*node.claim())

    page = console.get(f"/runs/{run.pk}")

    assert re.findall(r"(\d+ \w+)</a>", page.text.partition("Gantt")[2]) == ["2 succeeded"]
    bars = re.findall(r'class="gantt-(wait|attempt \w+)" x=', page.text.rpartition("<tr")[2])
    assert bars == ["wait", "attempt failed", "wait", "attempt succeeded"]


def test_each_run_is_drawn_from_its_own_definition(console, node):
    run = fail_at_load(node)
    steps = [STEPS[0], {**STEPS[1], "name": "store"}]
    define("nightly", command=None, steps=steps, params={"day": "monday"})
    again = console.post(f"/runs/{run.pk}/rerun").url
    node.open_parents()

    def drawn(path):
        return re.findall(r'data-step="(\w+)"', console.get(path).text)

    assert (drawn(f"/runs/{run.pk}"), drawn(again)) == (["extract", "load"], ["extract", "store"])


def test_a_step_shows_its_parent_parameters_and_outputs(console, node):
    run = fail_at_load(node)
    extract, load = run.children.order_by("pk")

    page = console.get(f"/runs/{extract.pk}")

    assert f'href="/runs/{run.pk}"' in page.text
    assert "Parameters day=monday Outputs rows=<b>3" in words(page)
    assert "Rerun" not in words(page)
    assert f"Comes after {EXTRACT}" in words(console.get(f"/runs/{load.pk}"))
    download = console.get(f"/runs/{extract.pk}/attempts/1/log")
    assert "nightly-extract-run-" in download["Content-Disposition"]


def test_a_failed_workflow_is_rerun_from_its_failures_or_in_full(console, node):
    run = fail_at_load(node)
    assert "Rerun all Rerun from the failed steps" in words(console.get(f"/runs/{run.pk}"))

    console.post(f"/runs/{run.pk}/rerun")
    console.post(f"/runs/{run.pk}/rerun", {"all": ""})
    node.open_parents()

    _, again, afresh = run.task.runs.order_by("pk")
    assert (again.carries_on, afresh.carries_on) == (run, None)
    kept, original = (parent.children.get(step="extract") for parent in (again, run))
    page = console.get(f"/runs/{kept.pk}")
    assert f'data-socket="/runs/{original.pk}/attempts/1/log"' in page.text


def test_history_leaves_children_out_unless_asked(console, node):
    define("report")
    start(node, steps=[{"name": "extract", "task": "report"}])

    assert EXTRACT not in words(console.get("/runs"))
    for path in ("/runs?children=on", "/runs?task=report", "/tasks/report"):
        assert EXTRACT in words(console.get(path))


def test_a_task_that_a_workflow_names_is_not_deleted(console, node):
    define("report")
    start(node, steps=[{"name": "extract", "task": "report"}])

    page = console.post("/tasks/report/delete", follow=True)

    assert page.request["PATH_INFO"] == "/tasks/report"
    assert "still used by these tasks: nightly" in words(page)


def test_every_kind_of_run_has_a_page(console, project, node):
    define("everywhere", broadcast=True)
    bodies = [
        {"http": "https://example.com/ping"},
        {"task": "everywhere"},
        {"steps": [*STEPS, {"name": "nested", "task": "everywhere"}]},
    ]
    requests.submit_batch(project, {"runs": bodies}, by="ada", now=database_now())

    def every_page():
        paths = [f"/runs/{run.pk}" for run in Run.objects.all()]
        pages = list(map(console.get, [*paths, "/runs?children=on", "/nodes", "/tasks/everywhere"]))
        assert {page.status_code for page in pages} == {200}
        return " ".join(map(words, pages))

    assert "They appear once the run starts." in every_page()
    node.open_parents()
    node.open_parents()
    for attempt in node.claim():
        node.finish(attempt, exit_code=1)

    shown = every_page()
    for text in ("GET https://example.com/ping", "one-off", "Rerun from the failed nodes"):
        assert text in shown


def test_run_now_asks_for_parameters(console):
    define(params=PARAMS)
    assert 'href="/tasks/job/run-with"' in console.get("/tasks/job").text
    typed = {"param_day": "$(date)", "param_rows": " 7 ", "param_note": "", "param_dry": ""}

    answer = console.post("/tasks/job/run-with", typed)

    run = Run.objects.get()
    assert answer.url == f"/runs/{run.pk}"
    assert run.params == {"day": "$(date)", "rows": 7, "note": "", "region": "eu"}


def test_a_bad_parameter_is_marked_and_nothing_is_queued(console):
    define(params=PARAMS)

    page = console.post("/tasks/job/run-with", {"param_rows": "many", "param_region": "mars"})
    too_long = console.post("/tasks/job/run-with", {"param_day": "x" * 5000})

    assert set(problems(page)) == {"param_day", "param_rows", "param_region"}
    assert 'value="many"' in page.text
    assert "4,096 characters" in words(too_long)
    assert not Run.objects.exists()
