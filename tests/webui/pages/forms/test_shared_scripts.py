"""No form changes what another task runs without naming it and asking."""

import io
import re

import pytest

from tests.support.domain import define
from tests.webui.pages.support import file_of, form_values, words
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts, tasks
from tickwork.core.models import Run
from tickwork.core.store import blobs

OLD, NEW = b"print('old')\n", b"print('new')\n"


@pytest.fixture(autouse=True)
def report(project):
    scripts.upload(project, "report.py", io.BytesIO(OLD), by="ada", now=database_now())
    define("report", command=None, script="report.py")


@pytest.fixture
def clone():
    define("report-copy", command=None, script="report.py")


def run_by(project, task):
    return b"".join(
        blobs.read(scripts.find(project, tasks.find(project, task).spec.script).blob_id)
    )


def answers(page):
    """To keep both scripts, and to replace the first."""
    return re.findall(r'<button [^>]*name="replace_script" value="([^"]+)"', page.text)


def upload_in(console, path, **typed):
    form = form_values(console.get(path)) | {"routine": "upload", "schedule": "none"}
    return console.post(path, form | {"file": file_of("report.py", NEW)} | typed)


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize(("choice", "original"), [(0, OLD), (1, NEW)])
def test_the_task_form_asks(console, project, is_new, choice, original):
    path = "/tasks/new?clone=report" if is_new else "/tasks/report-copy/edit"
    if not is_new:
        define("report-copy", command=None, script="report.py")

    page = upload_in(console, path)

    assert "what 1 other task runs A different report.py is run by report " in words(page)
    assert "stores it as report-copy.py" in words(page)
    assert run_by(project, "report") == OLD
    upload_in(console, path, replace_script=answers(page)[choice])
    assert (run_by(project, "report"), run_by(project, "report-copy")) == (original, NEW)


def test_a_task_s_own_script_is_replaced_without_a_question(console, project):
    assert upload_in(console, "/tasks/report/edit").status_code == 302
    assert run_by(project, "report") == NEW


def test_an_answer_holds_only_for_the_tasks_that_were_named(console, project, clone):
    consent = answers(upload_in(console, "/tasks/report-copy/edit"))[1]
    define("flow", command=None, steps=[{"name": "a", "script": "report.py"}])

    page = upload_in(console, "/tasks/report-copy/edit", replace_script=consent)

    assert "is run by flow , report " in words(page)
    assert run_by(project, "report") == OLD


def test_a_test_run_changes_no_script(console, project, clone):
    upload_in(console, "/tasks/report-copy/edit", test="run")
    assert Run.objects.count() == 1
    assert run_by(project, "report") == run_by(project, "report-copy") == OLD


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("/scripts", lambda: {"file": file_of("report.py", NEW)}),
        ("/scripts/report.py", lambda: {"version": "1", "text": NEW.decode()}),
    ],
)
def test_an_upload_and_the_editor_ask(console, project, clone, path, form):
    page = console.post(path, form())
    assert "is run by report , report-copy " in words(page)
    keep_both, replace = answers(page)

    console.post(path, form() | {"replace_script": keep_both})
    assert b"".join(blobs.read(scripts.find(project, "report-2.py").blob_id)) == NEW
    assert run_by(project, "report") == OLD

    console.post(path, form() | {"replace_script": replace})
    assert run_by(project, "report") == NEW


def test_the_editor_names_an_only_task_by_its_button_and_asks_if_another_has_come(console, project):
    page = console.get("/scripts/report.py")
    assert "The task report will run it" in words(page)
    form = form_values(page, after='id="script-form"')
    define("other", command=None, script="report.py")

    assert answers(console.post("/scripts/report.py", form | {"text": "print(1)"}))

    tasks.delete(project, "other", by="ada", now=database_now())
    console.post("/scripts/report.py", form | {"text": "print(2)"})
    assert run_by(project, "report") == b"print(2)"


def test_an_upload_on_a_script_s_page_is_told_of_a_newer_version(console, project):
    form = form_values(console.get("/scripts/report.py"), after='id="upload"')
    scripts.upload(project, "report.py", io.BytesIO(b"theirs"), by="grace", now=database_now())

    page = console.post("/scripts", form | {"file": file_of("any.py", NEW)})

    assert "Not uploaded. grace has saved version 2 of report.py." in words(page)
    assert run_by(project, "report") == b"theirs"
