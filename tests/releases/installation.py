"""An installation with one of everything, made by the product's own code and a real trigger."""

import io
import shutil
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from pyotp import TOTP

from settings.sign_in import GroupRole
from tests.releases.support import SECRET, apply_file
from tests.support.cluster import Cluster
from tests.support.domain import PaperNode, define, fresh, request_run
from tests.support.waiting import wait_until
from tickwork.core.accounts import (
    access,
    identities,
    invitations,
    members,
    throttle,
    tokens,
    totp,
    users,
)
from tickwork.core.alerts import channels, silences
from tickwork.core.cluster import forwarding, services
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts, secrets
from tickwork.core.gateway import readings
from tickwork.core.maintenance import projects
from tickwork.core.maintenance.retention import sweeping
from tickwork.core.models import (
    Attempt,
    Move,
    MoveStage,
    Node,
    Project,
    Role,
    Run,
    SparedLog,
    Task,
    Total,
)
from tickwork.core.planning import hold
from tickwork.core.projects import locks
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import control
from tickwork.core.submitting import requests, submissions

BY = "ana"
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
    _execute_a_workflow(project, home, draft)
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


def _execute_a_workflow(project, home, draft):
    order = submissions.RunRequest()
    run = requests.run_now(project, "month-end", order, by=BY, now=database_now(), key="once")[0]
    cluster = Cluster(home.parent)
    try:
        cluster.trigger("node-1", "--slots=2", "--cpus=2", "--memory=1GiB")
        wait_until(lambda: fresh(run).is_finished, "the workflow to end")
        waiting = Attempt.objects.with_log_complete().exclude(node=None).filter(log_complete=False)
        wait_until(lambda: not waiting.exists(), "its output")
        journal = home / "nodes" / "node-1" / "journal"
        unwanted = shutil.ignore_patterns("reserve")
        shutil.copytree(journal, draft / "node" / "journal", ignore=unwanted)
    finally:
        cluster.close()
    Node.objects.update(host="host.example", site="site", pid=1)


def _leave_work_unfinished(now):
    request_run(define("endless", command="sleep 1000"))
    node = PaperNode("node-2")
    node.claim()
    readings.save(node.session_id.node_id, 0, None)
    request_run(Task.objects.get(name="greet"))
    control.pause(request_run(Task.objects.get(name="month-end")).pk, by=BY)
    services.beat(Role.WEB, "host.example:1", now)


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
