"""Fan-outs and rolling broadcasts, on their pages and in their forms."""

import re

import pytest

from tests.support.artifacts import leave
from tests.support.domain import define, request_run
from tests.tickwork.core.runs.workflows.support import Crew, child, step, workflow
from tests.webui.pages.support import form_values, problems, words
from tests.webui.pages.tasks.test_task_editor import change, create
from tickwork.core.db.clock import database_now
from tickwork.core.models import Run, Task
from tickwork.core.submitting import requests
from tickwork.spec.rolling import Rolling


@pytest.fixture
def crew(project):
    return Crew()


def listed(response):
    return re.findall(r'data-step><span class="muted">(\d+)</span>', response.text)


def test_a_graph_folds_the_items_and_their_page_lists_and_filters_them(console, crew):
    values = [f"<b>customer {n}" for n in range(25)]
    run = crew.start(workflow([step("each", for_each=values, max_parallel=2), step("sum", "each")]))
    each = child(run, "each")
    for index in range(22):
        leave(crew.executing[str(index)], {"out.txt": b"%d" % index})
        crew.end(str(index), exit_code=int(index == 21), cpu_seconds=1.0)

    whole = console.get(f"/runs/{run.pk}")
    assert "21 of 25 · 1 failed" in words(whole)
    assert "(21 succeeded, 1 failed, 2 running, 1 waiting)" in words(whole)
    assert f'<a href="/runs/{each.pk}"' in whole.text
    assert "20 files" in words(whole)
    assert "Its own page has the rest" in words(whole)

    first = console.get(f"/runs/{each.pk}")
    assert listed(first) == list(map(str, range(20)))
    assert "22 of 25 items ended" in words(first)
    assert "Log of <b>customer 21" in words(first)
    assert "<b>customer" not in first.text
    assert "The step each, for each of 25 items, 2 at a time" in words(first)
    second = console.get(f"/runs/{each.pk}?page=2")
    assert listed(second) == ["20", "21", "22", "23", "24"]
    assert "2 files, 4 bytes, of the items listed above" in words(second)
    assert listed(console.get(f"/runs/{each.pk}?state=running")) == ["22", "23"]
    assert console.get(f"/runs/{each.pk}?child={run.pk}").status_code == 404
    download = console.get(f"/runs/{run.pk}/artifacts/each/21/out.txt")
    assert download.status_code == 200

    crew.play()
    assert "CPU, all steps 22" in words(console.get(f"/runs/{run.pk}"))
    assert listed(console.get(f"/runs/{each.pk}?state=failed")) == ["21"]
    assert console.get(f"/runs/{child(each, '21').pk}").status_code == 200


def test_a_fan_out_that_is_kept_empty_or_unstartable_has_a_page(console, crew):
    steps = [
        step("kept", for_each=["a"]),
        step("none", for_each=[]),
        step("bad", "kept", for_each="kept.missing"),
    ]
    run = crew.start(workflow(steps))
    crew.play()
    again, _ = requests.rerun(run.pk, requests.Rerun(), by="ann", now=database_now())
    crew.take()

    graph = words(console.get(f"/runs/{again.pk}"))
    assert "1 item succeeded" in graph
    assert "No items" in graph
    pages = {each.step: console.get(f"/runs/{each.pk}") for each in again.children.all()}
    assert listed(pages["kept"]) == ["0"]
    assert "its list is empty" in words(console.get(f"/runs/{child(run, 'none').pk}"))
    assert "step kept did not publish missing" in words(pages["bad"])


def test_a_failed_fan_out_is_compared_with_the_last_success_by_one_item(console, crew):
    task = workflow([step("each", for_each=["a", "b"])])
    crew.start(task)
    crew.play()
    run = request_run(task)
    other = Crew("node-2")
    other.play(failing=["1"])

    for each in (run, child(run, "each")):
        assert "of step each" in words(console.get(f"/runs/{each.pk}"))


def test_a_halted_broadcast_shows_which_nodes_are_done_failed_and_untouched(console, project):
    crews = [Crew(f"web-{n}") for n in range(4)]
    run = request_run(define(broadcast={"at_once": 1}))
    for crew in crews:
        crew.play(failing=["web-1"])

    page = words(console.get(f"/runs/{run.pk}"))

    assert "1 done, 1 failed, 2 untouched" in page
    assert "web-3 Untouched" in page


def test_the_forms_make_a_broadcast_roll_and_back(console):
    assert "at_once" in problems(create(console, broadcast="rolling", at_once="0"))

    create(console, broadcast="rolling", at_once="25%")
    change(console, max_failures="3")
    assert Task.objects.get().spec.broadcast == Rolling(at_once="25%", max_failures=3)
    assert "Nodes at once 25%" in words(console.get("/tasks/job"))

    change(console, broadcast="true")
    assert Task.objects.get().spec.broadcast is True

    blank = form_values(console.get("/runs/new"), after="<main")
    console.post("/runs/new", blank | {"command": "true", "broadcast": "rolling", "at_once": "2"})
    assert Run.objects.get().definition.spec.broadcast == Rolling(at_once=2)
