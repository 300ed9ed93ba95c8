import re

import pytest

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.pages.support import start, words
from tickwork.core.models import Definition, Run, Task
from webui.pages.layout import PAGE_SIZE
from webui.pages.tasks.task_list import LAST_RESULTS


def test_the_empty_list_leads_to_a_first_task(console):
    assert 'href="/tasks/new">Create your first task' in console.get("/tasks").text


def test_the_list_has_the_schedule_in_words_and_the_next_time(console):
    define(every="10m")
    define("manual")
    define("nightly", cron="30 2 * * *", timezone="Europe/Berlin")

    text = words(console.get("/tasks"))

    assert "Every 10 minutes in 10 minutes" in text
    assert "On request only" in text
    assert re.search(r"At 02:30.* \(Europe/Berlin\)", text)


def test_the_list_shows_each_tasks_own_last_results(console):
    quiet, busy, node = define("quiet"), define("busy"), PaperNode()
    old, attempt = start(quiet, node)
    node.finish(attempt, exit_code=1)
    runs = [request_run(busy) for _ in range(LAST_RESULTS + 2)]

    shown = re.findall(r'title="Run (\d+): (\w+)"', console.get("/tasks").text)

    last = [(str(run.pk), "queued") for run in runs[-LAST_RESULTS:]]
    assert shown == [*last, (str(old.pk), "failed")]


def test_the_list_is_paged(console):
    for number in range(PAGE_SIZE + 1):
        define(f"job-{number:03}")

    assert f"job-{PAGE_SIZE:03}" not in words(console.get("/tasks"))
    assert f"job-{PAGE_SIZE:03}" in words(console.get("/tasks?page=2"))


def test_a_tasks_page_shows_its_definition_and_runs_as_text(console):
    task = define(command="echo <b>", description="<i>", tags=["<u>"], concurrency=None, timeout=90)
    run = request_run(task)

    page = console.get("/tasks/job")

    assert all(each in words(page) for each in ("echo <b>", "Timeout 1m30s", f"#{run.pk}"))
    assert "Runs at once None" in words(page)
    assert not re.search("<[biu]>", page.text + console.get("/tasks").text)


def test_a_task_whose_schedule_has_become_unreadable_still_opens(console):
    task = define(cron="0 0 * * *", timezone="Europe/Berlin", end_at="2090-01-01")
    Definition.objects.update(json=task.definition.json.replace("Berlin", "Atlantis"))

    for path in ("/tasks", "/tasks/job", "/tasks/job/edit"):
        assert "time zone 'Europe/Atlantis'" in words(console.get(path))


@pytest.mark.parametrize("name", ["new", "preview", "edit"])
def test_any_name_has_its_own_pages(console, name):
    define(name, command="echo mine")

    [path] = re.findall(r'class="name" href="(.*?)"', console.get("/tasks").text)

    assert "echo mine" in words(console.get(path))
    assert "echo mine" in words(console.get(f"{path}/edit"))
    assert "echo mine" not in words(console.get("/tasks/new"))


def test_pause_and_resume(console):
    task = define(every="1h")
    form = {"next": "/tasks?page=1", "reason": "Upgrade"}

    assert console.post("/tasks/job/pause", form).url == "/tasks?page=1"
    assert (fresh(task).paused, fresh(task).next_at) == (True, None)

    console.post("/tasks/job/resume")
    assert fresh(task).next_at


def test_run_now_opens_the_run(console):
    define()

    answer = console.post("/tasks/job/run")

    assert answer.url == f"/runs/{Run.objects.get(requested_by='ada').pk}"


def test_deleting_asks_first_and_keeps_the_history(console):
    run = request_run(define())
    assert "It has 1 unfinished run." in words(console.get("/tasks/job/delete"))
    assert Task.objects.existing().exists()

    console.post("/tasks/job/delete")

    assert not Task.objects.existing().exists()
    assert "job (deleted)" in words(console.get(f"/runs/{run.pk}"))
