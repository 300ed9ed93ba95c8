"""Several installations in one process, and a project that has some of everything."""

import io
import os
import secrets as randomness
import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from django.contrib.auth.models import User
from django.test import override_settings

from tests.support.artifacts import leave
from tests.support.bundles import put_bundle
from tests.support.databases import installation
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import api_as, make_project
from tests.tickwork.core.alerts.support import add_channel
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tests.webui.api.support import ship
from tickwork.core.cluster import shards
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts, secrets
from tickwork.core.maintenance.transfer import codes, exporting, restoring, stages
from tickwork.core.models import FileWatch, Member, OutputFile, Refusal, SeenFile
from tickwork.core.runs import control

P = "/projects/shop"
SECRET = "the-payment-key"
URL = "http://127.0.0.1:8001"


@dataclass
class Site:
    """Inside `with site:`, this process works on that installation."""

    folder: Path
    home: Path | None = None  # None is the tests' own database.
    key: str = ""

    @classmethod
    def embedded(cls, blank, folder, shard):
        home = folder / f"shard-{randomness.token_hex(4)}"
        home.mkdir(mode=0o700)
        shutil.copy(blank, home)
        site = cls(folder, home, randomness.token_hex())
        with site, override_settings(TICKWORK_SHARD=shard):
            shards.apply_setting()
            PaperNode(f"node-of-{shard}")
        return site

    def __post_init__(self):
        self.key = self.key or os.environ["TICKWORK_SECRET_KEY"]
        self.file = self.folder / f"{self.key[:8]}.gz"

    def __enter__(self):
        self._inside = installation(self.home, key=self.key) if self.home else nullcontext()
        self._inside.__enter__()

    def __exit__(self, *error):
        return self._inside.__exit__(*error)

    def export(self, **options):
        with self:
            exporting.export("shop", self.file, **{"wait": 0, **options})

    def import_from(self, source, **options):
        """Return the receipt."""
        with self:
            return restoring.import_(
                source.file, **{"old_keys": [source.key], **options}
            ).move.receipt

    def finish(self, receipt):
        """Return the code to start with."""
        with self:
            exporting.finish("shop", receipt, URL, lambda move: None)
            return codes.to_start(stages.latest("shop"))

    def start(self, code):
        with self:
            restoring.start("shop", code)

    def cancel_export(self):
        """Return the code to discard with."""
        with self:
            exporting.cancel(stages.latest("shop"))
            return codes.to_cancel(stages.latest("shop"))

    def discard(self, code=None, force=False):
        with self:
            restoring.cancel(stages.latest("shop"), code, force=force)

    def move_to(self, target, **options):
        self.export()
        target.start(self.finish(target.import_from(self, **options)))


def add_member(project, name, password="analytical-engine", role="editor"):
    user = User.objects.create_user(name, password=password)
    Member.objects.create(project=project, user=user, role=role)
    return user


def small_shop():
    """A serial task with one run behind it and one queued; return that."""
    make_project("shop")
    task, node = define("bill", project="shop", concurrency=1, every=3600), PaperNode("old-node")
    request_run(task)
    node.finish(*node.claim())
    return request_run(task)


def full_shop():
    """Return a client with one of its tokens."""
    shop, now = make_project("shop", weight=3, quotas={"stored": 10**6}), database_now()
    api, crew = api_as(shop, "admin"), Crew("old-node")
    add_member(shop, "ana")
    add_channel(project="shop")
    secrets.save(shop, "KEY", {"value": SECRET}, by="ana", now=now)
    for text in (b"#!/bin/sh\necho 1", b"#!/bin/sh\necho \xc3\xa9"):
        scripts.upload(shop, "bill.sh", io.BytesIO(text), by="ana", now=now)
    put_bundle(shop, "billing", {"lib/tax.py": "RATE = 19"})
    api.put(f"{P}/calendars/off", {"dates": ["2031-01-01"]}, status=201)
    api.put(f"{P}/variables/STAGE", {"value": "pröd"}, status=201)
    closed = {"source": "jobs", "calendars": [{"name": "closed"}]}
    api.post(f"{P}/apply", {"files": [closed], "commit": "a" * 40}, status=200)
    api.put(f"{P}/locks/ledger", {"capacity": 2}, status=201)
    api.post(f"{P}/silences", {"tag": "other", "duration": "1h", "reason": "x"}, status=201)
    fields = {"script": "bill.sh", "locks": ["ledger"], "tags": ["money"], "concurrency": 1}
    define("bill", project="shop", **fields)
    bill = define("bill", project="shop", every=3600, bundle="billing", **fields)

    request_run(bill)
    (attempt,) = crew.claim()
    define("watched", project="shop", command=None, cron="@yearly", ping={})
    ready = define("ready", project="shop")
    on = [{"task": "ready"}, {"task": ["ready", "bill"]}]
    told = define("told", project="shop", on=on, paused=True)
    request_run(ready)
    crew.finish(*crew.claim())
    Refusal.objects.create(task=told, is_proven=False, status=401, at=now)
    watch = FileWatch.objects.create(task=told, node="old-node", reported_at=now, file_count=1)
    SeenFile.objects.create(watch=watch, path="/in/a%20b", stamp="7:1:2:3", run_id=attempt.run_id)
    ship(attempt, "one\n", "two é\n")
    leave(attempt, {"empty.csv": b""})
    crew.finish(attempt, exit_code=1, log_chunks=2)
    api.post(f"{P}/runs", {"command": "false"}, status=201)
    crew.finish(*crew.claim(), exit_code=1)
    steps = [step("a"), step("b", "a"), step("c", "b", command=None, script="bill.sh")]
    steps.append(step("ask", approval={"message": "Go on?"}))
    crew.start(workflow(steps, project="shop", timeout=600))
    OutputFile.objects.create(
        run=crew.executing["a"].run, attempt_number=1, name="items", text="1", size=1, too_long=[]
    )
    crew.finish(crew.executing.pop("a"))
    api.post(f"{P}/tasks/bill/runs", {}, status=201, idempotency_key="december")
    control.pause(request_run(bill).pk, by="ana")
    request_run(bill, not_before=now + timedelta(days=1))
    return api
