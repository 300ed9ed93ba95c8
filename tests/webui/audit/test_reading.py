import csv
import io
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import User

from tests.support.reach import reach_only
from tests.support.teams import api_as, console_as, make_project
from tests.webui.api.support import Api, P, fields_at_fault
from tests.webui.pages.support import count_queries, words
from tickwork.core.accounts import tokens
from tickwork.core.audit import audit
from tickwork.core.models import AuditEntry, Via
from webui.pages.admin import audit_export

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
PAGE = "/settings/audit"


@pytest.fixture
def api(project):
    return Api(tokens.create_for_superuser("deploy"))


@pytest.fixture
def console(project, client):
    client.force_login(User.objects.create_superuser("ada"))
    return client


def exported(client, query=""):
    response = client.get(f"{PAGE}/export?{query}")

    async def content():
        return b"".join([part async for part in response.streaming_content])

    return list(csv.DictReader(io.StringIO(async_to_sync(content)().decode("utf-8-sig"), None)))


def subjects(api, path):
    return [item["subject"] for item in api.get(path)["items"]]


def test_the_api_gives_who_when_from_where_before_and_after(project, api):
    with audit.coming_from(audit.Origin(Via.CONSOLE, "2001:db8::1", lambda: "ana")):
        audit.record(
            "lock.update", "db", project=project, now=NOON, before={"n": 1}, after={"n": 2}
        )

    [item] = api.get(f"{P}/audit")["items"]

    assert item == {
        "id": item["id"],
        "at": "2030-01-01T12:00:00Z",
        "project": "default",
        "actor": "ana",
        "via": "console",
        "address": "2001:db8::1",
        "action": "lock.update",
        "subject": "db",
        "before": {"n": 1},
        "after": {"n": 2},
    }


def test_each_filter_picks_its_entries(project, api):
    for hour, (action, subject, by, after) in enumerate(
        [
            ("task.create", "job", "ana (crontab import)", {"command": 'echo "Grüße" 100%'}),
            ("task.pause", "job2", "anabel", {}),
            ("run.stop", "job #7", "bob", {}),
            ("node.drain", "web-1", "ana", {}),
        ]
    ):
        now = NOON + timedelta(hours=hour)
        audit.record(action, subject, project=project, by=by, now=now, after=after)

    for query, expected in [
        ({"actor": "Ana"}, ["web-1", "job"]),
        ({"action": "task"}, ["job2", "job"]),
        ({"action": "task.pause"}, ["job2"]),
        ({"task": "job"}, ["job #7", "job"]),
        ({"node": "web-1"}, ["web-1"]),
        ({"text": '"grüße"'}, ["job"]),
        ({"text": "%"}, ["job"]),
        ({"text": "#7"}, ["job #7"]),
        ({"text": "🙂"}, []),
        ({"since": "2030-01-01T13:00", "until": "2030-01-01T15:00"}, ["job #7", "job2"]),
        ({"since": "2030-01-01T13:00", "actor": "ana"}, ["web-1"]),
    ]:
        assert subjects(api, f"{P}/audit?{urlencode(query)}") == expected, query


@pytest.mark.parametrize("query", ["who=ana", "since=soon", "text=%00", "text=" + "x" * 201])
def test_a_bad_filter_is_refused_by_name(api, console, query):
    assert list(fields_at_fault(api.send("GET", f"/audit?{query}"), 422)) == [query.split("=")[0]]
    if "%00" not in query:  # A form reads that as U+FFFD.
        assert "These filters cannot be used" in words(console.get(f"{PAGE}?{query}"))
        assert console.get(f"{PAGE}/export?{query}").status_code == 422


def test_an_admin_sees_only_the_project_and_a_superuser_more(project, api, console):
    for owner, subject in ((project, "ours"), (make_project("red"), "theirs"), (None, "shared")):
        audit.record("mark.set", subject, project=owner, by="ana")
    admin = console_as(project, "admin")

    for client, query, expected in [
        (admin, "action=mark", ["ours"]),
        (admin, "action=mark&everywhere=on", ["ours"]),
        (console, "action=mark", ["shared", "ours"]),
        (console, "action=mark&everywhere=on", ["shared", "theirs", "ours"]),
    ]:
        shown = words(client.get(f"{PAGE}?{query}")).split()
        assert [word for word in shown if word in ("ours", "theirs", "shared")] == expected
        assert [row["subject"] for row in exported(client, query)] == expected
    assert subjects(api_as(project, "admin"), f"{P}/audit?action=mark") == ["ours"]
    assert subjects(api, "/audit?action=mark") == ["shared", "theirs", "ours"]


def test_a_new_project_does_not_inherit_the_entries_of_a_deleted_namesake(api):
    for method in ("PUT", "DELETE", "PUT"):
        api.send(method, "/projects/red")

    assert len(subjects(api, "/projects/red/audit")) == 1
    assert [item["project"] for item in api.get("/audit?action=project")["items"]] == ["red"] * 3


def test_a_search_stops_at_its_reach_and_an_export_goes_on(project, console, monkeypatch):
    reach_only(monkeypatch, 3)
    monkeypatch.setattr(audit_export, "BATCH", 2)
    for subject in ["needle"] * 3 + ["hay"] * 5:
        audit.record("task.pause", subject, project=project)

    shown = words(console.get(f"{PAGE}?text=needle"))

    assert "No entry matches so far" in shown
    assert "Look further" in shown
    assert [row["subject"] for row in exported(console, "text=needle")] == ["needle"] * 3


def test_text_stays_text_on_the_page_and_in_a_spreadsheet(project, console):
    after = {"command": '<script>alert("ü")</script>'}
    audit.record("task.create", "007", project=project, by="=1+1,\n@x", now=NOON, after=after)

    [row] = exported(console, "action=task")

    assert "<script>alert" not in console.get(PAGE).text
    assert after["command"] in words(console.get(PAGE))
    assert (row["actor"], row["subject"]) == ("'=1+1,\n@x", "'007")
    assert row["at"] == "2030-01-01T12:00:00+00:00"
    assert row["after"] == '{"command": "<script>alert(\\"ü\\")</script>"}'


def test_the_page_says_when_it_is_empty_and_makes_a_fixed_number_of_queries(project):
    admin = console_as(project, "admin")
    AuditEntry.objects.all().delete()
    assert "Nothing has been changed yet" in words(admin.get(PAGE))

    audit.record("task.pause", "job", project=project)
    few = count_queries(admin, PAGE)
    for number in range(60):
        audit.record("task.pause", number, project=project, after={"paused": True})

    assert count_queries(admin, PAGE) == few
    assert "Older" in words(admin.get(PAGE))
