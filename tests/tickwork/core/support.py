"""A clock that tests choose, counted in seconds from `START`, and short ways to read history."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from django.db import connection

from tests.support import domain
from tickwork.core.gateway import nodes
from tickwork.core.models import Node
from tickwork.core.planning import planning
from tickwork.core.reports import reasons
from tickwork.core.runs import attempts

START = datetime(2030, 1, 1, tzinfo=UTC)
HOUR = 3600
DAY = 24 * HOUR


def at(seconds):
    return START + timedelta(seconds=seconds)


def second_of(instant):
    return (instant - START).total_seconds()


def define(name="job", *, now=START, **fields):
    return domain.define(name, now=now, **fields)


def request_run(task, *, now=START, **options):
    return domain.request_run(task, now=now, **options)


def plan(*seconds):
    """Let the planner do all it can at each of these times."""
    for second in seconds:
        while planning.plan_due(at(second)):
            pass


def start(node, task):
    """Request a run, and return the attempt that this node opens for it."""
    request_run(task)
    [attempt] = node.claim(now=START)
    return attempt


def claimed(node, room=8, *, now=START):
    """The runs that the node claims, in order."""
    return [attempt.run for attempt in node.claim(room, now=now)]


def report(attempt, *, paused, progress=None, note=""):
    condition = attempts.StatusUpdate(
        token=attempt.token, paused=paused, progress=progress, progress_note=note
    )
    attempts.record_status_updates([condition])


def crash(node, *, now=START):
    beats = Node.objects.get(pk=node.session_id.node_id).beats
    assert nodes.declare_crashed(node.session_id, beats=beats, now=now)


def history(task):
    """Each record as (second due, state, count)."""
    runs = task.runs.order_by("due_at", "pk")
    return [(second_of(run.due_at), run.state, run.count) for run in runs]


def outcome(run):
    run = domain.fresh(run)
    return run.state, run.cause


def reason(run, *, now=START):
    return reasons.explain([domain.fresh(run)], now)[run.pk]


def together(*calls):
    """Make the calls at once, each on a connection of its own, and return what they return."""
    barrier = threading.Barrier(len(calls))

    def run(call):
        try:
            connection.ensure_connection()
            barrier.wait(timeout=60)
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
