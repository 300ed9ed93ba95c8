"""The hot paths are run, and the database is asked how it would go about each of their queries."""

import io
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import DatabaseError

from bench.growth import generate, sample
from tests.support import plans
from tests.support.domain import PaperNode, define, request_run
from tickwork.core.alerts import failing, records
from tickwork.core.claiming import claims
from tickwork.core.db import scanning
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.gateway import assignments
from tickwork.core.logs import logs
from tickwork.core.maintenance.retention import script_versions, sweeping
from tickwork.core.models import (
    Alert,
    Attempt,
    AuditEntry,
    Delivery,
    Edge,
    LogChunk,
    Project,
    QueueEntry,
    Rollup,
    Run,
    Signal,
    Task,
)
from tickwork.core.planning import planning
from tickwork.core.reports import audit_search, history, log_search, run_search
from tickwork.core.reports.audit_search import AuditFilter
from tickwork.core.reports.run_search import RunFilter
from tickwork.core.reports.statistics import counted, rolling
from tickwork.core.reports.statistics.endings import Subject
from tickwork.core.reports.statistics.periods import Period
from tickwork.core.runs.workflows import family

LARGE = (
    Run,
    Attempt,
    QueueEntry,
    Edge,
    LogChunk,
    Signal,
    Rollup,
    AuditEntry,
    Alert,
    Delivery,
    Task,
)

# Where one of these is lost, another index would still answer, by reading all that is in history.
NEEDED = {
    "plan": {Run: ["runs_of_task_by_state"]},
    "request": {},
    "claim": {QueueEntry: ["claim_order", "project_order", "lane_order"]},
    "reconcile": {Attempt: ["open_attempts"]},
    "report": {Run: ["runs_of_parent"], QueueEntry: ["limit_order"]},
    "seal": {Attempt: ["attempts_to_count"]},
    "roll up": {Run: ["runs_to_count"], Attempt: ["attempts_to_count"]},
    "list": {
        Run: [
            "runs_of_project",
            "runs_of_project_by_state",
            "runs_of_task",
            "runs_of_task_by_state",
            "runs_of_parent",
            "runs_by_due_time",
        ],
        AuditEntry: ["audit_of_project", "audit_by_project_and_age", "audit_by_age"],
        Attempt: ["attempts_by_end"],
        Alert: ["alerts_of_project", "alerts_by_state"],
        Delivery: ["deliveries_of_channel"],
    },
    "expire": {
        Run: ["runs_to_expire", "runs_by_source", "runs_by_definition", "runs_of_parent"],
        Attempt: ["attempts_by_script"],
        Rollup: ["rollups_by_time"],
    },
}


@pytest.fixture
def sent(transactional_db, project):
    """By path, the statements that it sends."""
    by_path = {path: [] for path in NEEDED}

    @contextmanager
    def on(path):
        with plans.statements() as statements:
            yield
        by_path[path] += statements

    node, now = PaperNode(), database_now()
    scripts.upload(project, "job.sh", io.BytesIO(b"#!/bin/sh\n"), by="tester", now=now)
    steps = [{"name": "a", "command": "true"}, {"name": "b", "command": "true", "after": ["a"]}]
    tasks = [
        define(script="job.sh", every="1h", now=now),
        define("flow", command=None, steps=steps),
    ]
    with on("plan"):
        planning.plan_due(now + timedelta(hours=1))
    with on("request"):
        first = request_run(tasks[0])
        flow = request_run(tasks[1], after=[first.pk])
    while Run.objects.unfinished().exists():
        with on("claim"):
            assert claims.has_work(node.for_runs) or claims.has_work(node.for_parents)
            node.open_parents()
            claimed = node.claim()
        assert claimed
        with on("reconcile"):
            assert assignments.reconcile(node.session_id, held=[]).lacking
        with on("report"):
            for attempt in claimed:
                node.finish(attempt)
    with on("seal"):
        logs.seal(node.session_id.node_id)
        logs.mark_lost_output(node.session_id.node_id, now)
    with on("roll up"):
        rolling.roll_up(now)
    with on("list"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "FIRST_REACH", 1)
        list_everything(project, flow, now - timedelta(days=1))
    with on("expire"):
        Task.objects.update(deleted_at=now)  # Or their latest runs would stay.
        later = now + timedelta(days=100)
        while sweeping.step(project.pk, later):
            pass
        script_versions.expire(project, later)
        rolling.expire(later)
    return by_path


def list_everything(project, parent, since):
    filters = [{}, {"task": "job"}, {"parent": parent.pk}, {"since": since, "node": "node-1"}]
    for by in [*filters, *({**each, "state": "succeeded"} for each in filters)]:
        found = run_search.scan(project, RunFilter(**by)).page(before=parent.pk + 10, limit=5)
        history.report(found.items, since)
    log_search.search(project, log_search.LogFilter(text="x", since=since), cursor=None, limit=5)
    for owner in (project, None):
        audit_search.scan(owner, AuditFilter(since=since)).page(before=None, limit=5)
    for only_open in (False, True):
        list(records.alerts(project, only_open=only_open))
    records.last_of_each_channel(project)
    period = Period.covering(since, since + timedelta(days=2), since)
    for scope, name in (("project", ""), ("task", "job"), ("node", "node-1")):
        subject, page = Subject(project.pk, scope, name), {"before": None, "limit": 5}
        counted.runs(subject, period, counted.FIGURES["run.succeeded"], **page)
        counted.executions(subject, period, counted.FIGURES["executions"], **page)
    failing.fails(parent.task_id, project.pk)
    family.culprits([parent.pk])


def faults(path, statements):
    large = {model._meta.db_table for model in LARGE}
    lacking = {name for names in NEEDED[path].values() for name in names}
    for sql, values in statements:
        try:
            accesses = plans.explain(sql, values)
        except DatabaseError as error:
            yield f"{path}: {error}"
            continue
        for access in accesses:
            lacking -= access.indexes
            if access.tables & large and not access.indexes:
                yield f"{path} reads all of {access.tables}: {sql}"
    yield from (f"{path} cannot use {name}" for name in lacking)


def test_every_hot_query_has_an_index_and_the_loss_of_any_would_show(sent):
    assert all(sent.values())
    assert [fault for path in NEEDED for fault in faults(path, sent[path])] == []

    path_of = {
        (model._meta.db_table, name): path
        for path, by_model in NEEDED.items()
        for model, names in by_model.items()
        for name in names
    }
    for (table, name), path in path_of.items():
        with plans.without_index(table, name):
            assert any(faults(path, sent[path])), name
    # Each of these costs every run a write.
    declared = {index.name for model in (Run, Attempt) for index in model._meta.indexes}
    assert declared <= {name for _, name in path_of}


@pytest.mark.mysql
def test_an_old_page_is_not_reached_through_the_newer_ones(project, monkeypatch):
    monkeypatch.setattr(scanning, "FIRST_REACH", 10)
    monkeypatch.setattr(scanning, "FURTHER_REACH", 10)
    shape = generate.Shape(3000, 100, old_runs=10, tasks_a_project=2, days_of_statistics=0)
    generate.generate(shape)
    assert Run.objects.count() == 3020
    old = Run.objects.order_by("pk")[200].pk
    common = {"task": "task-0"}, {"state": "succeeded"}, {"task": "task-0", "state": "succeeded"}
    searches = [(project, by, old) for by in ({}, *common)]
    searches += [(Project.named(sample.OLD_PROJECT), {}, None)]

    for owner, by, before in searches:
        for rare in ({}, {"cause": "signal"}, {"node": sample.OLD_NODE}):
            scan = run_search.scan(owner, RunFilter(**by, **rare))
            rows_before = plans.rows_read()
            assert scan.page(before=before, limit=5).items or rare
            assert plans.rows_read() - rows_before < 200, (by, rare)
