"""Events in the task form, on the pages of a task and a run, and in `why`."""

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.support.secrets import set_secret
from tests.support.teams import api_as, console_as, make_project
from tests.webui.pages.support import form_values, problems, words
from tickwork.common.errors import Conflict
from tickwork.core.maintenance.transfer import exporting
from tickwork.core.models import Run, Task

TYPED = """\
- {task: export, when: failure}
- {task: [export, "007"]}
- webhook: {secret: HOOK, filter: {version: 1.10, ok: true}}
  debounce: 90s
- {file: /srv/in/*.csv, settle: 30s}
- boot
"""


def succeed(task):
    node = PaperNode(f"for-{task.name}")
    run = request_run(task)
    node.finish(*node.claim(1))
    return run


def test_the_form_edits_every_kind_and_previews_them(console):
    define("export"), define("007"), set_secret("HOOK", "a long secret")
    blank = form_values(console.get("/tasks/new"))
    typed = {"name": "job", "routine": "command", "command": "true", "schedule": "none"}

    preview = words(console.post("/events-preview", {"name": "job", "on": TYPED}))
    refused = console.post("/tasks/new", blank | typed | {"on": "- {task: exprot}"})
    console.post("/tasks/new", blank | typed | {"on": TYPED})
    console.post("/tasks/job/edit", form_values(console.get("/tasks/job/edit")))

    assert "when export fails or when export and 007 have succeeded for one due date" in preview
    assert "version is 1.10 and ok is true, after 1m30s of quiet" in preview
    assert "/hooks/default/job" in preview
    assert "no task named 'exprot'" in problems(refused)["on"]
    job = Task.objects.get(name="job")
    assert [entry.kind for entry in job.spec.on] == ["task", "task", "webhook", "file", "boot"]
    assert job.definition.number == 1
    assert "Item 1: Write {task: NAME}" in words(
        console.post("/events-preview", {"on": "- reboot"})
    )


def test_pages_and_why_tell_what_came_and_what_is_awaited(console, project):
    export, _ = define("export"), define("orders")
    define("load", on=[{"task": "export"}], group="idle")
    define("report", on=[{"task": ["export", "orders"]}])
    define("mail", on=[{"task": "load"}]), define("apart", on=[{"task": "orders"}])
    source = succeed(export)
    run, viewer = Run.objects.get(task__name="load"), api_as(project, "viewer")

    page = console.get("/tasks/load")
    assert f"Run {source.pk} of export succeeded Queued Run #{run.pk}" in words(page)
    assert [name in page.text for name in ("mail", "apart", "report")] == [True, False, False]
    assert "apart" in console.get("/tasks/~links").text
    assert f'/runs/{source.pk}">Run {source.pk} of export' in console.get(f"/runs/{run.pk}").text
    assert "When export succeeds" in words(console.get("/tasks"))
    why = viewer.get("/projects/default/tasks/report/why")
    assert why["summary"] == "report is not running: it waits for an event."
    assert "it still waits for orders to succeed" in why["outlook"]
    assert f"(run {run.pk}: queued)" in viewer.get("/projects/default/tasks/load/why")["outlook"]


def test_a_shared_task_shows_no_more_than_was_agreed(console, project, tmp_path):
    data = make_project("data")
    export = define("export", project="data", shared_with=["default"])
    define("invoice", on=[{"task": "data/export"}], group="idle")
    source = succeed(export)
    run = Run.objects.get(task__name="invoice")

    theirs = console_as(data, "viewer").get("/projects/data/tasks/export").text
    assert ("default/…" in theirs, "invoice" in theirs) == (True, False)
    assert f'/runs/{source.pk}"' not in console.get(f"/runs/{run.pk}").text
    with pytest.raises(Conflict, match="export has events in common with the project default"):
        exporting.export("data", tmp_path / "data.gz", wait=0)

    define("export", project="data")

    assert "data/export is gone or no longer shared" in words(console.get("/tasks/invoice"))
    assert "No task starts another" in words(console.get("/tasks/~links"))
    why = api_as(project, "viewer").get("/projects/default/tasks/invoice/why")
    assert "no longer shared" in why["obstacles"][0]
