"""A request that replaces something does what it plainly means, or is refused with the cause."""

import re

import pytest
from django.contrib.auth.models import User

from tests.support.domain import define
from tests.webui.api.support import P, fields_at_fault
from tickwork.core.accounts import tokens, users
from tickwork.core.db.clock import database_now
from tickwork.core.models import AuditEntry, Token
from webui import policy

JOB = f"{P}/tasks/job"
THINGS = {
    "/projects/shop": {"weight": 3, "quotas": {"tasks": 5}, "retention": {"run_age": "2d"}},
    JOB: {"command": "true", "cron": "@daily", "paused": True, "pause_reason": "why"},
    f"{P}/calendars/off": {"dates": ["2040-01-01"]},
    f"{P}/locks/db": {"capacity": 2},
    f"{P}/channels/ops": {"url": "mailto:ops@example.com", "tags": ["a"], "remind_every": "4h"},
}


def test_no_change_ignores_a_parameter_or_a_condition(api):
    define()
    entries = AuditEntry.objects.count()
    for route in policy.ROUTES:
        method, path = route.replace(" P", f" {P}").replace("{name}", "job").split()
        if method != "GET" and "{id}" not in path:
            path = re.sub(r"{\w+}", "1", path)
            asked = api.send(method, f"{path}?dry_run=true")
            guarded = api.send(method, path, **{"If-None-Match": '"1"'})

            assert list(fields_at_fault(asked, 422)) == ["dry_run"], route
            assert list(fields_at_fault(guarded, 422)) == ["If-None-Match"], route
    assert AuditEntry.objects.count() == entries


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "field"),
    [
        ("DELETE", JOB, {"dry_run": True}, {}, "dry_run"),
        ("DELETE", JOB, b"", {"If-Match": '"7"'}, "If-Match"),
        ("POST", f"{JOB}/resume", {"at": "2040-01-01"}, {}, "at"),
        ("POST", f"{JOB}/versions/1/restore", {"dry_run": True}, {}, "dry_run"),
        ("PUT", f"{P}/scripts/a.sh", b"\x1f\x8b", {"Content-Encoding": "gzip"}, "Content-Encoding"),
        ("PUT", f"{P}/scripts/a.sh", b"id", {"Content-Range": "bytes 5-6/7"}, "Content-Range"),
        ("GET", f"{P}/export?tasks=job", b"", {}, "tasks"),
        ("GET", f"{P}/runs?state=failed&state=crashed", b"", {}, "state"),
    ],
)
def test_nor_anything_else_that_its_route_does_not_take(api, method, path, body, headers, field):
    define()

    assert list(fields_at_fault(api.send(method, path, body, **headers), 422)) == [field]


def test_a_form_does_not_become_a_script(api):
    form = b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\nid\r\n--x--\r\n'
    path, kind = f"/api/v1{P}/scripts/a.sh", "multipart/form-data; boundary=x"

    assert "-T FILE" in fields_at_fault(api.client.put(path, form, kind), 422)["Content-Type"]


@pytest.mark.parametrize("path", THINGS)
def test_an_answer_can_be_sent_back_and_nothing_empties_or_renames_it(api, path):
    api.put(path, THINGS[path], status=201)
    read = api.get(path)

    api.put(path, read)
    assert list(fields_at_fault(api.send("PUT", path, read | {"name": "new"}), 422)) == ["name"]
    assert list(fields_at_fault(api.send("PUT", path, read | {"typo": 1}), 422)) == ["typo"]
    for nothing in (b"", {}, b"null", {"name": read["name"]}):
        assert api.send("PUT", path, nothing).status_code in (200, 422)

    assert api.get(path) | {"updated_at": None} == read | {"updated_at": None}


def test_so_can_a_member(api):
    User.objects.create_user("ana")
    member = api.put(f"{P}/members/ana", {"role": "viewer"}, status=201)

    assert api.put(f"{P}/members/ana", member | {"role": "editor"})["role"] == "editor"


@pytest.mark.parametrize(("first", "then"), [("resume", "pause"), ("pause", "resume")])
def test_an_old_answer_does_not_undo_a_pause_or_its_end(api, first, then):
    define(cron="@daily")
    edited = api.post(f"{JOB}/{first}") | {"description": "new"}
    present = api.post(f"{JOB}/{then}")

    assert f"was {then}d" in api.put(JOB, edited, status=409)["detail"]
    api.put(JOB, edited, status=412, **{"If-Match": '"1"'})

    assert api.get(JOB) == present
    assert api.put(JOB, present | {"paused": edited["paused"]})["paused"] == edited["paused"]


def test_a_pause_that_is_put_with_its_end_has_that_end(api):
    terms = {"paused": True, "pause_reason": "audit", "paused_until": "2099-01-01T00:00:00Z"}
    job = {"command": "true", "cron": "@daily"}

    assert terms.items() <= api.put(JOB, job | terms, status=201).items()
    assert terms.items() <= api.put(JOB, job | {"paused": True}).items()
    past = api.send("PUT", JOB, job | terms | {"paused_until": "2001-01-01T00:00:00Z"})
    assert list(fields_at_fault(past, 422)) == ["paused_until"]


def test_a_name_that_is_only_alike_is_not_that_user(api):
    User.objects.create_user("José")

    for name in ("jose", "Jose"):
        api.put(f"{P}/members/{name}", {"role": "admin"}, status=404)


def test_nor_that_token(project):
    ana = User.objects.create_user("ana")
    made = {}
    for name, by in (("ci", "ana"), ("CI", "bo"), ("of-ci", "token ci"), ("of-CI", "token CI")):
        wish = tokens.TokenRequest(name=name, role="admin")
        made[name], _ = tokens.create(project, wish, by=by, now=database_now())

    users.revoke_tokens(ana, among=Token.objects.all())

    assert dict(Token.objects.values_list("name", "created_by")) == {
        "CI": "bo",
        "of-CI": "token CI",
    }
