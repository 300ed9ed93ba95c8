"""Every route and page that can change something leaves an entry."""

import html
import io
import re
from typing import NamedTuple

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client
from django.urls import reverse

from tests.support.agents import enrol
from tests.support.bundles import put_bundle, zip_of
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import make_project
from tests.webui.api.support import Api
from tests.webui.pages.support import file_of, form_values
from tickwork.core.accounts import invitations, members, tokens
from tickwork.core.alerts import channels, silences
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, scripts, secrets, variables
from tickwork.core.gateway import nodes
from tickwork.core.importing.files import applying
from tickwork.core.models import Alert, AuditEntry, JoinToken, Node, NodeState, Run
from tickwork.core.planning import hold
from tickwork.core.projects import locks
from tickwork.core.runs import control
from tickwork.spec.definition_file import Application
from webui import policy
from webui.pages.urls import project_pages

CRONTAB = "@daily backup\n"
DAYS = {"start": "2020-01-01T00:00", "end": "2020-01-03T00:00"}
SOURCE = "203.0.113.9"


class Case(NamedTuple):
    action: str
    names: str = ""  # What fills the path, as `Scene.ids` or as it stands.
    body: object = None
    held: bool = False


ROUTES = {
    "PUT P": Case("project.update", body={"weight": 3}),
    "DELETE P": Case("project.delete", "unused"),
    "POST P/tokens": Case("token.create", body={"name": "ci", "role": "viewer"}),
    "DELETE P/tokens/{token_id}": Case("token.revoke", "token"),
    "PUT P/members/{user}": Case("member.update", "bob", {"role": "editor"}),
    "DELETE P/members/{user}": Case("member.remove", "bob"),
    "PUT P/tasks/{name}": Case("task.update", "job", {"command": "other"}),
    "DELETE P/tasks/{name}": Case("task.delete", "job"),
    "POST P/tasks/{name}/versions/{number}/restore": Case("task.update", "job 1"),
    "POST P/tasks/{name}/pause": Case("task.pause", "job"),
    "POST P/tasks/{name}/resume": Case("task.resume", "resting"),
    "POST P/tasks/{name}/ping-url": Case("task.replace_ping_url", "watched"),
    "POST P/tasks/{name}/take-over": Case("task.update", "watched"),
    "POST P/tasks/{name}/runs": Case("run.request", "job"),
    "POST P/tasks/{name}/backfill": Case("task.backfill", "job", DAYS),
    "POST P/task-actions": Case("run.batch", body={"action": "run", "tasks": ["job", "resting"]}),
    "POST P/apply": Case(
        "task.create", body={"files": [{"tasks": [{"name": "a", "command": "b"}]}]}
    ),
    "POST P/crontab-imports": Case(
        "task.create", body={"files": [{"text": CRONTAB, "user": "ana"}], "group": "default"}
    ),
    "POST P/runs": Case("run.request", body={"command": "true"}),
    "POST P/runs/batch": Case("run.batch", body={"runs": [{"task": "job"}] * 3}),
    "POST P/runs/stop": Case("run.stop", body=lambda ids: {"ids": [ids["queued"]]}),
    "POST P/runs/rerun": Case("run.rerun", body=lambda ids: {"ids": [ids["failed"]]}),
    "POST /runs/{id}/pause": Case("run.pause", "queued"),
    "POST /runs/{id}/resume": Case("run.resume", "paused"),
    "POST /runs/{id}/stop": Case("run.stop", "queued"),
    "POST /runs/{id}/withdraw": Case("run.withdraw", "queued"),
    "POST /runs/{id}/approve": Case("run.approve", "asking"),
    "POST /runs/{id}/reject": Case("run.reject", "asking"),
    "POST /runs/{id}/rerun": Case("run.rerun", "failed"),
    "PUT P/scripts/{name}": Case("script.update", "job.sh", b"echo third"),
    "POST P/scripts/{name}/versions/{number}/restore": Case("script.update", "job.sh 1"),
    "DELETE P/scripts/{name}": Case("script.delete", "job.sh"),
    "DELETE P/scripts/{name}/versions/{number}": Case("script.delete_version", "job.sh 1"),
    "PUT P/bundles/{name}": Case("bundle.update", "etl", zip_of({"a": "third"})),
    "POST P/bundles/{name}/versions/{number}/restore": Case("bundle.update", "etl 1"),
    "DELETE P/bundles/{name}": Case("bundle.delete", "etl"),
    "DELETE P/bundles/{name}/versions/{number}": Case("bundle.delete_version", "etl 1"),
    "PUT P/secrets/{name}": Case("secret.update", "KEY", {"value": "another"}),
    "DELETE P/secrets/{name}": Case("secret.delete", "KEY"),
    "PUT P/variables/{name}": Case("variable.update", "STAGE", {"value": "prod"}),
    "DELETE P/variables/{name}": Case("variable.delete", "STAGE"),
    "POST P/applies/{number}/restore": Case("apply.restore", "1"),
    "PUT P/calendars/{name}": Case("calendar.update", "closed", {"dates": ["2041-01-01"]}),
    "DELETE P/calendars/{name}": Case("calendar.delete", "closed"),
    "PUT P/locks/{name}": Case("lock.update", "db", {"capacity": 5}),
    "DELETE P/locks/{name}": Case("lock.delete", "db"),
    "PUT P/channels/{name}": Case("channel.update", "ops", {"events": ["failed"]}),
    "DELETE P/channels/{name}": Case("channel.delete", "ops"),
    "POST P/channels/{name}/test": Case("channel.test", "ops"),
    "POST P/alerts/{alert_id}/acknowledge": Case("alert.acknowledge", "alert"),
    "POST P/silences": Case("silence.create", body={"duration": "1h"}),
    "DELETE P/silences/{silence_id}": Case("silence.end", "silence"),
    "POST /hold": Case("cluster.hold"),
    "POST /release": Case("cluster.release", held=True),
    "POST /nodes/{name}/drain": Case("node.drain", "node-1"),
    "POST /nodes/{name}/undrain": Case("node.undrain", "lost"),
    "POST /nodes/{name}/dismiss": Case("node.dismiss", "lost"),
    "PUT /nodes/{name}/groups": Case("node.move", "node-1", {"groups": ["gpu"]}),
    "DELETE /nodes/{name}/groups": Case("node.move", "lost"),
    "POST /nodes/{name}/revoke": Case("node.revoke", "far"),
    "POST /nodes/{name}/upgrade": Case("node.upgrade", "far"),
    "DELETE /nodes/{name}": Case("node.remove", "far"),
    "POST /join-tokens": Case("join_token.create", body={"groups": ["edge"]}),
    "DELETE /join-tokens/{token_id}": Case("join_token.withdraw", "join_token"),
}
PAGES = {
    "new_task": Case(
        "task.create",
        body={"name": "other", "routine": "command", "command": "true", "schedule": "none"},
    ),
    "edit_task": Case("task.update", "job", {"command": "other"}),
    "delete_task": Case("task.delete", "job"),
    "restore_task": Case("task.update", "job 1", {"version": "2"}),
    "pause_task": Case("task.pause", "job", {"reason": "upgrade"}),
    "resume_task": Case("task.resume", "resting"),
    "replace_ping_url": Case("task.replace_ping_url", "watched"),
    "take_over": Case("task.update", "watched"),
    "run_task": Case("run.request", "job"),
    "run_task_with": Case("run.request", "job"),
    "backfill": Case("task.backfill", "job", DAYS),
    "task_actions": Case(
        "task.pause", body={"action": "pause", "task": "job", "reason": "upgrade", "confirmed": "1"}
    ),
    "import_crontab": Case(
        "task.create", body={"text": CRONTAB, "user": "ana", "place": "node:node-1"}
    ),
    "new_run": Case("run.request", body={"command": "true"}),
    "pause_run": Case("run.pause", "queued"),
    "resume_run": Case("run.resume", "paused"),
    "stop_run": Case("run.stop", "queued"),
    "withdraw_run": Case("run.withdraw", "queued"),
    "approve_run": Case("run.approve", "asking"),
    "reject_run": Case("run.reject", "asking"),
    "rerun": Case("run.rerun", "failed"),
    "retry": Case("run.rerun", "failed"),
    "overview": Case("run.dismiss", body=lambda ids: {"one": ids["failed"]}),
    "stop_runs": Case("run.stop", body=lambda ids: {"ids": ids["queued"]}),
    "rerun_runs": Case("run.rerun", body=lambda ids: {"ids": ids["failed"]}),
    "scripts": Case("script.create", body=lambda _: {"file": file_of("other.sh")}),
    "bundles": Case("bundle.create", body=lambda _: {"file": file_of("b.zip", zip_of({"a": "b"}))}),
    "bundle": Case("bundle.update", "etl", lambda _: {"file": file_of("b", zip_of({"a": "b"}))}),
    "delete_bundle": Case("bundle.delete", "etl"),
    "delete_bundle_version": Case("bundle.delete_version", "etl 1"),
    "restore_bundle": Case("bundle.update", "etl 1"),
    "new_script": Case("script.create", body={"name": "other.sh", "text": "true"}),
    "script": Case("script.update", "job.sh", {"version": "2", "text": "true"}),
    "delete_script": Case("script.delete", "job.sh"),
    "delete_script_version": Case("script.delete_version", "job.sh 1"),
    "restore_script": Case("script.update", "job.sh 1", {"version": "2"}),
    "secrets": Case("secret.create", body={"name": "OTHER", "value": "another"}),
    "replace_secret": Case("secret.update", "KEY", {"value": "another"}),
    "delete_secret": Case("secret.delete", "KEY"),
    "variables": Case("variable.create", body={"name": "OTHER", "value": "prod"}),
    "edit_variable": Case("variable.update", "STAGE", {"value": "prod"}),
    "delete_variable": Case("variable.delete", "STAGE"),
    "restore_apply": Case("apply.restore", "1", {"latest": "1"}),
    "new_calendar": Case("calendar.create", body={"name": "other", "dates": "2041-01-01"}),
    "edit_calendar": Case("calendar.update", "closed", {"dates": "2041-01-01"}),
    "delete_calendar": Case("calendar.delete", "closed"),
    "locks": Case("lock.create", body={"name": "other", "capacity": "2"}),
    "node": Case("node.move", "node-1", {"new_groups": "gpu"}),
    "reset_groups": Case("node.move", "lost"),
    "dismiss_crash": Case("node.dismiss", "lost"),
    "revoke_node": Case("node.revoke", "far"),
    "upgrade_node": Case("node.upgrade", "far"),
    "remove_node": Case("node.remove", "far"),
    "add_machine": Case("join_token.create", body={"groups": "edge"}),
    "withdraw_join_token": Case("join_token.withdraw", "join_token"),
    "read_crontabs": Case("run.batch", "node-1"),
    "drain": Case("node.drain", "node-1"),
    "undrain": Case("node.undrain", "lost"),
    "new_channel": Case("channel.create", body={"name": "other", "url": "mailto:a@example.com"}),
    "edit_channel": Case("channel.update", "ops", {"events": "failed"}),
    "test_channel": Case("channel.test", "ops"),
    "delete_channel": Case("channel.delete", "ops"),
    "acknowledge": Case("alert.acknowledge", "alert"),
    "new_silence": Case("silence.create", body={"duration": "1h"}),
    "end_silence": Case("silence.end", "silence"),
    "hold": Case("cluster.hold"),
    "release": Case("cluster.release", held=True),
    "members": Case("invitation.create", body={"name": "dan", "role": "viewer"}),
    "revoke_invitation": Case("invitation.revoke", "invitation"),
    "member": Case("member.update", "bob", {"role": "editor"}),
    "remove_member": Case("member.remove", "bob"),
    "tokens": Case("token.create", body={"name": "ci", "role": "viewer", "life": "Never"}),
    "revoke_token": Case("token.revoke", "token"),
    "superuser_tokens": Case("token.create", body={"name": "ci", "life": "7 days"}),
    "revoke_superuser_token": Case("token.revoke", "master"),
    "new_project": Case("project.create", body={"name": "other"}),
    "project": Case("project.update", "unused", {"weight": "3"}),
    "delete_project": Case("project.delete", "unused"),
    "user": Case("user.offer_reset", "bob"),
    "change_user": Case("user.update", "bob", {"change": "promote"}),
}
CHANGE_NOTHING = {
    "POST P/apply/preview",
    "POST P/uploads",  # The content is no script's until an apply names it.
    "node_crontabs",  # Unless runs have read some. It then imports as `import_crontab` does.
    "POST P/bundle-uploads",
    *("workflow_preview", "events_preview", "review_stops", "review_reruns"),
}


class Scene:
    """Something for each case to change."""

    def __init__(self, project):
        common = {"by": "setup", "now": database_now()}
        node = PaperNode()
        PaperNode("lost")
        nodes.move("lost", ["elsewhere"], by="setup")
        nodes.set_drained("lost", True)
        Node.objects.filter(name="lost").update(state=NodeState.CRASHED)
        enrol("far")
        Node.objects.filter(name="far").update(version="1.0.9")
        define(command="first")
        job = define(cron="@daily")
        define("resting", cron="@daily", paused=True)
        define("watched", command=None, cron="@yearly", ping={"command": "true"})
        failed = request_run(job)
        Run.objects.update(is_backfill=True)
        node.finish(node.claim()[0], exit_code=1)
        queued, paused = request_run(job), request_run(job)
        control.pause(paused.pk, by="setup")
        for text in (b"echo first", b"echo second"):
            scripts.upload(project, "job.sh", io.BytesIO(text), **common)
            put_bundle(project, "etl", {"a": text})
        secrets.save(project, "KEY", {"value": "the first"}, **common)
        variables.save(project, "STAGE", {"value": "test"}, **common)
        applying.apply(project, Application(files=[{}]), **common)
        calendars.save(project, {"name": "closed", "dates": ["2040-01-01"]}, **common)
        locks.save(project, "db", {"capacity": 2})
        make_project("unused")
        token, _ = tokens.create(project, tokens.TokenRequest(name="old", role="viewer"), **common)
        master = tokens.find(tokens.create_for_superuser("old"))
        members.add(project, User.objects.create_user("bob"), "viewer", by="setup")
        User.objects.create_superuser("setup")
        invitation, _ = invitations.create(project, "cy", "viewer", **common)
        rows = {"failed": failed, "queued": queued, "paused": paused}
        rows |= {"token": token, "master": master, "invitation": invitation}
        channels.save(project, "ops", {"url": "mailto:ops@example.com"}, **common)
        silence = silences.create(project, {"duration": "1h"}, **common)
        rows |= {"alert": Alert.objects.get(event="failed"), "silence": silence}
        flow = request_run(define("flow", command=None, steps=[{"name": "ask", "approval": {}}]))
        node.open_parents()
        rows["asking"] = flow.children.get()
        rows["join_token"] = JoinToken.objects.get()
        self.ids = {name: row.pk for name, row in rows.items()}

    def arguments(self, case):
        return [self.ids.get(name, name) for name in case.names.split()]

    def body(self, case):
        return case.body(self.ids) if callable(case.body) else case.body


@pytest.fixture
def scene(project):
    return Scene(project)


@pytest.fixture
def console(project):
    client = Client(REMOTE_ADDR=SOURCE)
    client.force_login(User.objects.create_superuser("ada"))
    return client


def faults(cases, send, source):
    """The cases that did not leave exactly their entry. Each finds the scene as it was."""
    found = {}
    for name, case in cases.items():
        with transaction.atomic():
            if case.held:
                hold.hold(by="setup")
            last = AuditEntry.objects.latest("pk").pk
            status = send(name, case).status_code
            entries = list(AuditEntry.objects.filter(pk__gt=last))
            transaction.set_rollback(True)
        seen = [(e.action, e.actor.partition(" (")[0], e.via, e.address) for e in entries]
        if status >= 400 or seen != [(case.action, *source)]:
            found[name] = status, seen
    return found


def carried(page):
    """What a form sends back to show that it is up to date, or that its preview was seen."""
    found = re.findall(r'name="(revision|confirmed)" value="([^"]*)"', page.text)
    return {name: html.unescape(value) for name, value in found}


def test_each_changing_route_leaves_one_entry(scene):
    api = Api(tokens.create_for_superuser("deploy"))
    api.client.defaults["REMOTE_ADDR"] = SOURCE

    def send(route, case):
        method, path = route.replace(" P", " /projects/{project}").split()
        arguments = scene.arguments(case)
        if route != "DELETE P":
            path = path.replace("{project}", "default")
        path = re.sub(r"{\w+}", "{}", path).format(*arguments)
        return api.send(method, path, scene.body(case) or b"")

    assert faults(ROUTES, send, ("token deploy", "api", SOURCE)) == {}


def test_each_changing_page_leaves_one_entry(scene, console):
    def send(name, case):
        path = reverse(name, args=scene.arguments(case))
        form = console.get(path)
        sent = form_values(form) | carried(form) | (scene.body(case) or {})
        answer = console.post(path, sent)
        return console.post(path, sent | carried(answer)) if carried(answer) else answer

    assert faults(PAGES, send, ("ada", "console", SOURCE)) == {}


def test_no_route_or_page_that_takes_a_change_is_left_out(console):
    routes = {route for route in policy.ROUTES if not route.startswith("GET ")}
    pages = {
        route.name
        for route in project_pages
        if route.name in policy.PAGES
        and "POST" in console.put("/" + re.sub(r"<.*?>", "1", str(route.pattern)))["Allow"]
    }

    assert routes | pages == {*ROUTES, *PAGES, *CHANGE_NOTHING}
