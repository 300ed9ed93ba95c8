"""Two people have one form open, and both save."""

from dataclasses import dataclass

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.webui.audit.test_every_change import Scene
from tests.webui.pages.support import form_values, words
from tickwork.core.models import AuditEntry, Project

STALE = "was changed while you were editing it"


@dataclass
class Case:
    path: str
    theirs: dict
    mine: dict
    change: str  # What the page says of theirs.
    merged: dict  # What the form then holds.
    action: str = ""


CASES = {
    "project": Case(
        "/settings/projects/unused",
        {"running": "7", "run_age": "90d"},
        {"weight": "3"},
        "Running runs",
        {"running": "7", "run_age": "90d", "weight": "3"},
    ),
    "calendar": Case(
        "/calendars/closed/edit",
        {"dates": "2041-01-01"},
        {"description": "Mine"},
        "2041-01-01",
        {"dates": "2041-01-01", "description": "Mine"},
    ),
    "channel": Case(
        "/settings/channels/ops",
        {"events": ["failed"], "url": "mailto:new@example.com"},
        {"events": ["slow"], "remind_every": "4h"},
        "URL or signing secret was replaced",
        {"events": ["failed", "slow"], "remind_every": "4h"},
    ),
    "member": Case(
        "/settings/members/bob",
        {"role": "operator"},
        {"role": "editor"},
        "Role Saving replaces this with your text",
        {"role": "editor"},
    ),
    "user": Case(
        "/settings/users/bob",
        {"change": "deactivate"},
        {"change": "promote"},
        "Active",
        {},
        action="/change",
    ),
    "lock": Case(
        "/locks",
        {"name": "db", "capacity": "5"},
        {"name": "db", "capacity": "3"},
        "Capacity of db Saving replaces",
        {"name": "db", "capacity": "3"},
    ),
    "node": Case(
        "/nodes/node-1",
        {"group": ["elsewhere"]},
        {"new_groups": "gpu"},
        "+ elsewhere",
        {"group": "elsewhere", "new_groups": "gpu"},
    ),
    "secret": Case(
        "/secrets/KEY", {"value": "theirs now"}, {"value": "mine now"}, "Value was replaced", {}
    ),
}


def fields(page):
    return form_values(page, after="<main", until="</main>")


@pytest.fixture
def grace(project):
    Scene(project)
    client = Client()
    client.force_login(User.objects.create_superuser("grace"))
    return client


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_second_save_is_told_of_the_first(console, grace, case):
    target, mine = case.path + case.action, fields(console.get(case.path)) | case.mine
    assert grace.post(target, fields(grace.get(case.path)) | case.theirs).status_code == 302
    entries = AuditEntry.objects.count()

    page = console.post(target, mine)

    assert AuditEntry.objects.count() == entries
    assert all(part in words(page) for part in (STALE, "grace changed it", case.change))
    assert "new@example.com" not in page.text
    assert "mine now" not in page.text
    assert fields(page) | case.merged == fields(page)
    assert console.post(target, case.mine | fields(page) | _retyped(case)).status_code == 302
    assert AuditEntry.objects.count() == entries + 1


def _retyped(case):
    """A browser keeps a secret's value by itself."""
    return {name: text for name, text in case.mine.items() if name == "value"}


def test_a_refusal_in_between_hides_no_change(console, grace):
    path = "/settings/projects/unused"
    mine = fields(console.get(path))
    grace.post(path, fields(grace.get(path)) | {"running": "7"})
    stale = console.post(path, mine | {"weight": "many"})
    refused = console.post(path, fields(stale))
    grace.post(path, fields(grace.get(path)) | {"queued": "9"})

    again = console.post(path, fields(refused) | {"weight": "2"})

    assert [STALE in words(page) for page in (stale, refused, again)] == [True, False, True]
    console.post(path, fields(again))
    saved = Project.named("unused")
    assert (saved.max_running, saved.max_queued, saved.weight) == (7, 9, 2)


@pytest.mark.parametrize("theirs", [{"capacity": "3"}, {"name": "other", "capacity": "9"}])
def test_the_same_change_or_that_of_another_lock_is_no_conflict(console, grace, theirs):
    mine = fields(console.get("/locks")) | {"name": "db", "capacity": "3"}
    assert grace.post("/locks", {"name": "db"} | theirs).status_code == 302
    assert console.post("/locks", mine).status_code == 302
