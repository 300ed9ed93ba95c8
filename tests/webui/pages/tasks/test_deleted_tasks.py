"""What was said to be kept of a deleted task can be read."""

import re

import pytest

from tests.support.domain import define, request_run
from tests.webui.pages.support import words
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks

PAGES = ["/tasks/job", "/tasks/job/versions", "/tasks/job/versions/1", "/tasks/job/versions/2"]


@pytest.fixture
def last_run(project):
    define(command="echo one", cron="0 2 * * *")
    run = request_run(define(command="echo two", cron="0 2 * * *", paused=True, tags=["money"]))
    tasks.delete(project, "job", by="ada", now=database_now())
    return run


@pytest.mark.parametrize("path", PAGES)
def test_its_pages_say_that_it_is_deleted_and_offer_nothing_that_is_gone(console, last_run, path):
    page = console.get(path)

    assert "This task was deleted" in words(page)
    assert not re.search("In use|Paused|Run now", words(page))
    main = page.content.decode().partition("<main")[2]
    targets = set(re.findall(r'(?:href|formaction)="(/(?:tasks|runs)[^"]*)"', main))
    assert {console.get(target).status_code for target in targets} == {200}


def test_its_runs_lead_to_its_definition(console, last_run):
    for path in ("/runs", f"/runs/{last_run.pk}"):
        assert '<a href="/tasks/job">job</a>' in console.get(path).content.decode()
    assert "echo two" in words(console.get("/tasks/job"))
    assert "echo one" in words(console.get("/tasks/job/versions/1"))


def test_a_task_that_is_created_again_is_not_marked(console, last_run):
    define(command="echo three")

    assert not any("This task was deleted" in words(console.get(path)) for path in PAGES)


@pytest.mark.parametrize("path", PAGES)
def test_a_name_that_no_task_ever_had_is_not_found(console, path):
    assert console.get(path).status_code == 404
