import re

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.pages.support import words


def matches(console, text):
    page = console.get("/jump", {"to": text}, headers={"HX-Request": "true"})
    return re.findall('<a href="(.*?)"', page.text)


def test_the_closest_names_come_first_in_any_case(console):
    for name in ("db-backup", "backup-all", "Backup", "other"):
        define(name)
    PaperNode("backup-host")

    assert matches(console, "BACKUP") == [
        "/tasks/Backup",
        "/tasks/backup-all",
        "/tasks/db-backup",
        "/nodes/backup-host",
    ]
    assert matches(console, "back db") == ["/tasks/db-backup"]


@pytest.mark.parametrize("form", ["{}", "#{}", "Run #{}"])
def test_enter_opens_a_run_by_its_number(console, form):
    run = request_run(define())

    assert console.get("/jump", {"to": form.format(run.pk)}).url == f"/runs/{run.pk}"


@pytest.mark.parametrize("text", ["%", "_", "a\0b", "9" * 40, "é", "x " * 5000, "<b>"], ids=len)
def test_odd_text_matches_nothing(console, text):
    define()

    assert matches(console, text) == []
    assert "No task, run or node matches" in words(console.get("/jump", {"to": text}, follow=True))
