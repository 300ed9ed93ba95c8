"""Deleting scripts in the console and by the API."""

import io

import pytest

from tests.support.domain import define
from tests.support.teams import api_as
from tests.tickwork.core.runs.workflows.support import Crew
from tests.webui.pages.support import words
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts, tasks

SCRIPT = "/projects/default/scripts/job.sh"


@pytest.fixture
def run(project):
    """It has executed version 1, and version 2 is the latest."""
    crew = Crew()
    scripts.upload(project, "job.sh", io.BytesIO(b"one"), by="ada", now=database_now())
    run = crew.start(define(script="job.sh"))
    crew.play()
    scripts.upload(project, "job.sh", io.BytesIO(b"two"), by="ada", now=database_now())
    return run


def test_the_console_deletes_a_version_and_then_the_script(console, run, project):
    assert "Delete this version?" in words(console.get("/scripts/job.sh/versions/1/delete"))
    assert console.post("/scripts/job.sh/versions/1/delete").url == "/scripts/job.sh"
    assert "The oldest version that is kept" in words(console.get("/scripts/job.sh/versions/2"))
    for response in (console.get("/scripts/job.sh/delete"), console.post("/scripts/job.sh/delete")):
        assert "still used by these tasks: job" in words(response)

    tasks.delete(project, "job", by="ada", now=database_now())

    assert console.post("/scripts/job.sh/delete").url == "/scripts"
    assert console.get("/scripts/job.sh").status_code == 404
    assert "Script version 1, since deleted" in words(console.get(f"/runs/{run.pk}"))


def test_the_api_deletes_a_version_and_then_the_script(run, project):
    api = api_as(project, "editor")
    for path, status in (
        ("", 409),
        ("/versions/2", 409),
        ("/versions/1", 204),
        ("/versions/1", 404),
    ):
        assert api.send("DELETE", SCRIPT + path).status_code == status
    assert [each["version"] for each in api.get(f"{SCRIPT}/versions")["items"]] == [2]

    tasks.delete(project, "job", by="ada", now=database_now())

    assert api.send("DELETE", SCRIPT).status_code == 204
    assert api.get("/projects/default/scripts")["items"] == []
    assert api.get(f"/runs/{run.pk}")["attempts"][0]["script_version"] == 1
