import hashlib
import io
import json
import socket

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from tests.support.domain import define
from tickwork.cli.server import administration
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.audit import audit_changes
from tickwork.core.audit.audit_changes import changes
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, scripts, tasks
from tickwork.core.importing.files import applying
from tickwork.core.maintenance import projects
from tickwork.core.models import AuditEntry, Definition
from tickwork.core.submitting import requests, task_actions
from tickwork.spec.definition_file import Application


def logged():
    return list(AuditEntry.objects.order_by("pk").values_list("action", "before", "after"))


def test_only_what_changed_is_kept():
    before = {"same": [1], "flag": 1, "gone": None, "quotas": {"cpus": 1, "tasks": 2}}
    after = {"same": [1], "flag": True, "new": "\ud800", "quotas": {"cpus": 1, "tasks": 3}}

    assert changes(before, after) == (
        {"flag": 1, "quotas.tasks": 2, "gone": None},
        {"flag": True, "new": "?", "quotas.tasks": 3},
    )


def test_a_long_value_is_cut_around_its_first_difference():
    old, new = changes(*({"command": "a" * 9000 + word + "z" * 9000} for word in ("ls", "rm")))

    assert old["command"] == "…" + "a" * 60 + "ls" + "z" * 238 + "…"
    assert new["command"] == old["command"].replace("ls", "rm")


@pytest.mark.parametrize("value", [1, "x" * 5000, "🙂" * 5000, list(range(500))], ids=type)
def test_a_large_change_is_bounded_and_says_what_it_leaves_out(value):
    old, new = changes({}, {f"field{number}": value for number in range(500)})

    assert len(json.dumps([old, new])) < audit_changes.MAX_BYTES + 30
    assert new.pop("…") == f"{500 - len(new)} more"
    assert 0 < len(new) <= audit_changes.MAX_FIELDS


def test_a_tasks_life(project):
    def steps(command, value):
        return [{"name": "a", "command": "true"}, {"name": "b", "command": command, "env": value}]

    common = {"by": "ana", "now": database_now()}
    tasks.save(project, {"name": "job", "steps": steps("ls", {"A": "1"})}, **common)
    tasks.save(project, {"name": "job", "steps": steps("rm", {"A": "2"})}, **common)
    tasks.set_paused(project, "job", True, tasks.Pause(reason="upgrade"), **common)
    tasks.set_paused(project, "job", False, **common)
    tasks.delete(project, "job", **common)

    created, updated, paused, resumed, deleted = logged()
    hidden = {"steps.b.env.A": "(not recorded)"}
    assert (created[:2], created[2]["steps.a.command"]) == (("task.create", {}), "true")
    assert updated == (
        "task.update",
        {"version": 1, "steps.b.command": "ls", **hidden},
        {"version": 2, "steps.b.command": "rm", **hidden},
    )
    assert paused == ("task.pause", {"paused": False}, {"paused": True, "reason": "upgrade"})
    assert resumed == ("task.resume", paused[2], paused[1])
    assert (deleted[0], deleted[1]["steps.b.command"], deleted[2]) == ("task.delete", "rm", {})


def test_a_task_whose_definition_has_gone_bad_can_be_deleted(project):
    define()
    Definition.objects.update(json="{}")

    tasks.delete(project, "job", by="ana", now=database_now())

    assert logged()[-1] == ("task.delete", {"version": 1}, {})


def test_what_changes_nothing_leaves_nothing(project):
    def everything():
        common = {"by": "ana", "now": database_now()}
        define(paused=True)
        calendars.save(project, {"name": "closed", "dates": ["2040-01-01"]}, **common)
        projects.save("default", {"quotas": {"tasks": 50}})
        requests.run_now(project, "job", key="once", **common)

    everything()
    first = logged()
    everything()

    assert logged() == first
    assert len(first) == 4
    assert first[0][2]["paused"] is True
    assert first[2] == ("project.update", {"quotas.tasks": None}, {"quotas.tasks": 50})


@pytest.mark.django_db(transaction=True)
def test_a_refusal_or_a_dry_run_leaves_none_and_a_repeated_transaction_one(project, monkeypatch):
    common = {"by": "ana", "now": database_now()}
    define("a"), define("b", node="node-1")
    good = {"name": "c", "command": "true"}
    move = task_actions.TaskAction(action="move", tasks=["a", "b"], group="gpu")
    first = logged()

    with pytest.raises(Conflict):
        task_actions.apply(project, move, **common)
    files = [{"tasks": [good, {"name": "d", "script": "missing"}]}]
    with pytest.raises(Invalid):
        applying.apply(project, Application(files=files), **common)
    applying.apply(project, Application(files=[{"tasks": [good]}], dry_run=True), **common)
    assert logged() == first

    deadlocks = [OperationalError("deadlock")]

    def wake_triggers(_):
        if deadlocks:
            raise deadlocks.pop()

    monkeypatch.setattr(tasks, "wake_triggers", wake_triggers)
    tasks.set_paused(project, "a", True, **common)

    assert not deadlocks
    assert [action for action, *_ in logged()[len(first) :]] == ["task.pause"]


def test_a_run_or_a_batch_costs_one_insert(project):
    define(params={"day": "mon"})
    common = {"by": "ana", "now": database_now()}

    with CaptureQueriesContext(connection) as queries:
        run, _ = requests.submit(project, {"task": "job", "params": {"day": "tue"}}, **common)
        runs, _ = requests.submit_batch(project, {"runs": [{"task": "job"}] * 50}, **common)

    assert [q["sql"].split()[0] for q in queries if "auditentry" in q["sql"]] == ["INSERT"] * 2
    _, single, batch = AuditEntry.objects.order_by("pk")
    assert (single.subject, single.after) == (f"job #{run.pk}", {"params.day": "tue"})
    assert (batch.subject, batch.after) == (
        "50 runs",
        {"runs": 50, "first_run": runs[0].pk, "last_run": runs[-1].pk, "tasks.job": 50},
    )


def test_a_command_is_put_down_to_its_user_and_host(project, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "ana")
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "settings.django")
    monkeypatch.setattr("django.setup", lambda: None)  # It would configure logging anew.

    administration.hold("upgrade")
    administration.admin_link()

    assert list(AuditEntry.objects.values_list("actor", "via", "address")) == 2 * [
        ("ana", "command_line", socket.gethostname())
    ]


@pytest.mark.parametrize(
    ("kind", "fields"), [("task", {"command": "true"}), ("calendar", {"dates": ["2040-01-01"]})]
)
def test_an_apply_that_only_changes_who_manages_something_is_recorded(project, kind, fields):
    def entries_of(source, items, **options):
        AuditEntry.objects.all().delete()
        asked = Application(files=[{"source": source, f"{kind}s": items}], **options)
        applying.apply(project, asked, by="ana", now=database_now())
        return logged()

    same = [{"name": "job", **fields}]
    entries_of("", same)

    assert entries_of("a.yml", same) == [(f"{kind}.adopt", {"source": ""}, {"source": "a.yml"})]
    assert entries_of("a.yml", same) == entries_of("b.yml", same) == []
    assert entries_of("a.yml", [], prune=True) == [(f"{kind}.release", {"source": "a.yml"}, {})]
    assert entries_of("b.yml", same, adopt=True) == [
        (f"{kind}.adopt", {"source": "", "is_owned": False}, {"source": "b.yml", "is_owned": True})
    ]


def test_so_is_one_that_adopts_a_script(project):
    common = {"by": "ana", "now": database_now()}
    scripts.upload(project, "run.sh", io.BytesIO(b"true"), **common)
    same = [{"name": "run.sh", "sha256": hashlib.sha256(b"true").hexdigest()}]

    applying.apply(project, Application(files=[{"source": "a.yml", "scripts": same}]), **common)

    assert logged()[-1] == ("script.adopt", {"source": ""}, {"source": "a.yml"})
