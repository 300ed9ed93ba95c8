"""An installation with one of everything, made by the product's own code and real roles."""

import io
import shutil
from contextlib import ExitStack, closing
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from pyotp import TOTP

from settings.sign_in import GroupRole
from tests.releases.support import BUNDLE, SECRET, WEBHOOK_BODY, apply_file
from tests.support import plain_http
from tests.support.bundles import put_bundle
from tests.support.cluster import Cluster
from tests.support.containers import BUSYBOX, temporary_engine
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.node_kinds import serving_agents
from tests.support.waiting import wait_until
from tickwork.core.accounts import (
    access,
    identities,
    invitations,
    members,
    sent_forms,
    throttle,
    tokens,
    totp,
    users,
)
from tickwork.core.alerts import channels, silences
from tickwork.core.cluster import forwarding, services
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts, secrets, variables
from tickwork.core.gateway import readings
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.models import (
    Approval,
    Attempt,
    LooseObject,
    Move,
    MoveStage,
    Node,
    Project,
    Role,
    Run,
    SeenFile,
    SparedLog,
    Task,
    Total,
    Watch,
)
from tickwork.core.planning import hold
from tickwork.core.planning.watched_jobs import ping_keys
from tickwork.core.projects import locks
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import control
from tickwork.core.store import uploads
from tickwork.core.submitting import requests, submissions

BY = "ana"
PATIENCE = 180
DEFINITIONS = """\
source: release-fixtures

scripts:
  - name: greet.sh
    text: |
      #!/bin/sh
      echo "Grüße 🕰, $LICENCE"
      echo careful >&2

calendars:
  - name: closed
    dates: [2099-12-24]

tasks:
  - name: greet
    script: greet.sh
    cron: "30 7 29 2 *"
    timezone: Europe/Berlin
    calendars: [closed]
    secrets: [LICENCE]
    locks: [printer]
    tags: [office]
    retries: 2
    timeout: 30m

  - name: month-end
    steps:
      - name: first
        task: greet
      - name: second
        command: exit 3
        after: [first]
"""
# These come with a second apply.
MORE_TASKS = f"""
  - name: etl
    bundle: etl
    script: greet.sh
    group: edge
    system_env: true
    secrets: [LICENCE]
    shared_with: [billing]

  - name: export
    on:
      - webhook: {{secret: LICENCE, filter: {{ref: main}}, params: {{commit: after}}}}
    params: {{commit: none, version: {{type: number, default: "1.10"}}}}
    bundle: etl
    env: {{PATH: "$PATH:/opt/bin"}}
    command: sh export.sh

  - name: load
    on: [{{task: export}}, {{task: [etl, month-end]}}, boot]
    image: {BUSYBOX}
    command: cat "$TICKWORK_INPUTS/export/rows.csv"

  - name: on-a-file
    on: [{{file: /etc/passwd, settle: 1s}}]
    background: wait
    command: echo "$TICKWORK_EVENT_FILE"

  - name: elsewhere
    cron: "30 7 29 2 *"
    ping: {{grace: 10m}}

  - name: release
    steps:
      - name: each
        for_each: [eu, us]
        command: echo "region=$TICKWORK_ITEM" >> "$TICKWORK_OUTPUT"
      - name: roll
        after: [each]
        broadcast: {{at_once: 1, max_failures: 0}}
        command: echo version=2.4.1
      - name: build
        command: echo version=2.4.1 >> "$TICKWORK_OUTPUT"
      - name: ask
        after: [roll, build]
        if: {{build.version: 2.4.1}}
        approval: {{message: "Ship ${{build.version}}?"}}
      - name: ship
        after: [ask]
        task: greet
"""


def furnish(home, draft):
    project, now = Project.named("default"), database_now()
    _people(project, now)
    projects.save("default", {"quotas": {"queued": 1000, "stored": "1GiB"}})
    secrets.save(project, "LICENCE", {"value": SECRET}, by=BY, now=now)
    locks.save(project, "printer", {"capacity": 2})
    scripts.upload(project, "bytes.bin", io.BytesIO(bytes(range(256))), by=BY, now=now)
    (draft / "tasks.yaml").write_text(DEFINITIONS, encoding="utf-8")
    apply_file(draft / "tasks.yaml")
    # No monitor or worker runs, so nothing is sent.
    channels.save(project, "ops", {"url": "mailto:ops@example.com"}, by=BY, now=now)
    silences.create(project, {"duration": "1h", "task": "greet"}, by=BY, now=now)
    _execute(project, home, draft)
    _leave_work_unfinished(now)
    _keep_house(project, database_now())
    hold.hold(by=BY, reason="maintenance")


def _people(project, now):
    ana = User.objects.create_superuser(BY)
    members.add(project, User.objects.create_user("ben"), "editor", by=BY)
    person = identities.Person("https://login.example.com", "1", "cleo", ["staff"])
    identities.admit(person, [GroupRole("staff", "default", "viewer")])
    seed = totp.new_secret()
    totp.turn_on(ana, seed, TOTP(seed).at(now), now)
    tokens.create_for_superuser("deploy", by=BY)
    access.create_admin_link()
    invitations.create(project, "dora", "operator", by=BY, now=now)
    users.create_reset_link("ben", by=BY, now=now)
    throttle.guess([throttle.for_strangers("ben")], lambda: False, now)
    SessionStore().create()


def _execute(project, home, draft):
    with ExitStack() as stack:
        podman = stack.enter_context(temporary_engine())
        podman.image(BUSYBOX)
        web = stack.enter_context(serving_agents())
        cluster = stack.enter_context(closing(Cluster(home.parent, timing={})))
        cluster.trigger("node-1", "--slots=2", "--cpus=2", "--memory=1GiB", **podman.env)
        order, now = submissions.RunRequest(), database_now()
        _await_end(requests.run_now(project, "month-end", order, by=BY, now=now, key="once")[0])
        web.start_agent(cluster, "far", "--group=edge", "--cpus=2", "--memory=1GiB")
        _define_more(project, draft)
        _send_events(project, web.url)
        _await_end(request_run(Task.objects.get(name="etl")))
        _await_end(requests.submit(project, {"command": "false"}, by=BY, now=now)[0])
        for name in ("load", "on-a-file"):
            _await_end(wait_until(Run.objects.filter(task__name=name).first, name, PATIENCE))
        request_run(Task.objects.get(name="release"))
        wait_until(Approval.objects.exists, "the approval", PATIENCE)
        waiting = Attempt.objects.with_log_complete().exclude(node=None).filter(log_complete=False)
        wait_until(lambda: not waiting.exists(), "the output", PATIENCE)
        journal = home / "nodes" / "node-1" / "journal"
        unwanted = shutil.ignore_patterns("reserve")
        shutil.copytree(journal, draft / "node" / "journal", ignore=unwanted)
    Node.objects.update(host="host.example", site="site", boot="boot", pid=1)
    SeenFile.objects.update(disk="disk")


def _await_end(run):
    wait_until(lambda: fresh(run).is_finished, f"run {run.pk} to end", PATIENCE)


def _define_more(project, draft):
    now = database_now()
    projects.save("billing", {})
    variables.save(project, "REGION", {"value": "eu"}, by=BY, now=now)
    put_bundle(project, "etl", BUNDLE, by=BY)
    (draft / "tasks.yaml").write_text(DEFINITIONS + MORE_TASKS, encoding="utf-8")
    apply_file(draft / "tasks.yaml")


def _send_events(project, url):
    proof = {"Authorization": f"Bearer {SECRET}"}
    for body in (b'{"ref": "other"}', WEBHOOK_BODY):
        hook = f"{url}/hooks/default/export"
        plain_http.request("POST", hook, content=body, headers=proof).raise_for_status()
    key = ping_keys.unseal(Watch.objects.get())
    plain_http.request("POST", f"{url}/ping/default/{key}", content="done").raise_for_status()


def _leave_work_unfinished(now):
    request_run(define("endless", command="sleep 1000"))
    node = PaperNode("node-2")
    [attempt] = node.claim()
    uploads.append(uploads.File(attempt.run.project, attempt.token, 10, "0" * 64), 0, b"", now)
    readings.save(node.session_id.node_id, 0, None)
    request_run(Task.objects.get(name="greet"))
    control.pause(request_run(Task.objects.get(name="month-end")).pk, by=BY)
    services.beat(Role.WEB, "host.example:1", now)
    sent_forms.begin(sent_forms.Sending("a form", "its content"), now)


def _keep_house(project, now):
    rolling.roll_up(now)
    Total.objects.get_or_create(project=project)
    forwarding.record(
        "gone", url="https://shard1.example.com", shard=1, identity="0" * 32, run_ids=[900_001]
    )
    Move.objects.create(name="gone", stage=MoveStage.HANDED_OVER, changed_at=now, key="0" * 32)
    sweeping.interrupt(project)
    # Expiry would take a month to get here.
    oldest = Run.objects.exclude(finished_at=None).earliest("pk")
    SparedLog.objects.create(run=oldest, project=project, finished_at=now - timedelta(days=31))
    # And this would take a bucket.
    LooseObject.objects.create(bucket_key="0" * 32, delete_at=now)
