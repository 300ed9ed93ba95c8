"""However the work is shaped, a claim takes few round trips and does not walk along a line."""

import io
import random
from contextlib import closing

import pytest
from django.db import connection

from tests.support.bundles import put_bundle
from tests.support.domain import PaperNode
from tests.support.plans import rows_read
from tests.tickwork.core.support import START, at, claimed, define, request_run
from tests.tickwork.core.teams import backlog, one_run, set_capacity, team
from tickwork.core.claiming import claims, queue_reader
from tickwork.core.db.deferring import Deferrable
from tickwork.core.definitions import scripts
from tickwork.core.gateway.claimer import Claimer
from tickwork.core.gateway.wakeup_listener import WakeupListener
from tickwork.core.models import Attempt, Definition, Node, QueueEntry, Run, ScriptVersion
from tickwork.core.models.fields import NameField
from tickwork.core.runs.attempts import record_results
from tickwork.core.runs.outcomes import Result
from tickwork.core.sql import batch, bulk
from tickwork.core.sql.statements import fetch_each

pytestmark = pytest.mark.usefixtures("project")

MOST_ROUND_TRIPS = 13


@pytest.fixture
def counts(monkeypatch):
    """How many round trips each claim has taken. On SQLite, how many it would take on MySQL."""
    counts, claim = [], claims.claim

    def count(execute, sql, *rest):
        counts[-1] += not (isinstance(sql, Deferrable) or sql.startswith("BEGIN"))
        return execute(sql, *rest)

    def count_batch(statements):
        before, answers = counts[-1:], fetch_each(statements)
        if is_claiming and statements:
            counts[-1] = before[0] + 1
        return answers

    def counted(*arguments):
        counts.append(1)  # The commit, which the driver may send by itself.
        is_claiming.append(True)
        with connection.execute_wrapper(count):
            attempts = claim(*arguments)
        is_claiming.clear()
        return attempts

    is_claiming = []
    monkeypatch.setattr(batch, "fetch_each", count_batch)
    monkeypatch.setattr(claims, "claim", counted)
    return counts


def work_off(node, room):
    """Each run fails at its first attempt, if it has another. Return all the attempts."""
    taken = []
    while node.open_parents(now=START) + (attempts := node.claim(room, now=START)):
        for attempt in attempts:
            fails = attempt.number <= attempt.run.definition.spec.retries
            node.finish(attempt, exit_code=int(fails), now=START)
        taken += attempts
    return taken


def upload(project):
    scripts.upload(project, "job.sh", io.BytesIO(b"#!/bin/sh\n"), by="tester", now=START)


def everything(name):
    """A project with seven attempts to make, and a line for another group in front of them."""
    upload(team(name, max_running=6, max_cpus=8))
    set_capacity("db", 2, name)
    backlog("elsewhere", 100, project=name, group="other", priority=9)
    one_run("retried", project=name, script="job.sh", concurrency=1, retries=1, retry_delay=0)
    backlog("locked", 2, project=name, locks=["db", "disk"], cpus=0.5, concurrency=1)
    inner = [{"name": "deep", "script": "job.sh", "locks": ["db"]}]
    define("inner", project=name, command=None, steps=inner)
    steps = [{"name": "a", "task": "inner"}, {"name": "b", "command": "true"}]
    one_run("flow", project=name, command=None, steps=steps, locks=["flow"])
    one_run("both", project=name, locks=["flow", "db"])


@pytest.mark.parametrize("projects", [1, 10])
def test_projects_with_every_kind_of_run_on_a_node_that_cannot_confine(counts, projects):
    node = PaperNode(now=START)
    PaperNode("other", groups=["other"], now=START)
    for number in range(projects):
        everything(f"team-{number}")
    Node.objects.update(isolates_tasks=False)
    for model in (Definition, ScriptVersion):
        model.objects.update(by_superuser=True)

    assert len(work_off(node, 16)) == 7 * projects
    assert Attempt.objects.exclude(script_version=None).count() == 3 * projects
    assert max(counts) <= MOST_ROUND_TRIPS


def test_bundles_add_two_statements_however_many_there_are(node, counts):
    for number in range(8):
        put_bundle(project := team(f"team-{number}"), f"code-{number}", {"a": ""})
        one_run("job", project=project.name, bundle=f"code-{number}")
    assert len(claimed(node)) == 8
    for number in range(8):
        one_run("plain", project=f"team-{number}")
    assert len(claimed(node)) == 8

    assert counts[0] == counts[1] + 2 <= MOST_ROUND_TRIPS


def test_hundreds_of_projects_of_which_most_have_nothing_for_this_node(node, counts):
    expected = set()
    for number in range(200):
        name = team(f"team-{number}", max_running=number % 2 or None).name
        runs = backlog("job", 1, project=name, group="default" if number >= 190 else "other")
        expected.update(runs if number >= 190 else ())

    assert set(claimed(node, 16)) == expected
    assert len(counts) <= 6
    counts.clear()
    [run] = backlog("job", 1, project=name)
    QueueEntry.objects.filter(pk=run.pk).update(target="group:other")
    assert (claimed(node, 16), len(counts)) == ([], 1)
    assert max(counts) <= MOST_ROUND_TRIPS


def test_a_node_with_hundreds_of_slots_fills_them_in_order(node, counts):
    names = [f"{number:0{NameField().max_length}}" for number in range(16)]
    for name in names:
        set_capacity(name, 1000)
    runs = backlog("job", 250, locks=names, concurrency=1000)

    assert claimed(node, 240) == runs[:240]
    assert max(counts) <= MOST_ROUND_TRIPS


def test_plain_runs_cost_the_same_in_one_project_and_in_ten(node, counts):
    for number in range(10):
        backlog("job", 20, project=team(f"team-{number}").name)
        assert len(claimed(node)) == 8

    assert len(counts) == 10
    assert max(counts) == min(counts) == 6


def test_many_long_lines_are_passed_in_few_claims_and_then_in_one(node, counts):
    for number in range(30):
        backlog(f"line-{number}", 60, group=f"group-{number}", priority=9)
    runs = backlog("job", 16)

    assert claimed(node) == runs[:8]
    assert len(counts) <= 12
    counts.clear()
    assert (claimed(node), len(counts)) == (runs[8:], 1)


def test_a_slot_is_not_given_away_while_the_project_whose_turn_it_is_is_unread(node):
    team("busy")
    backlog("flood", 20, project="busy")
    claimed(node, 2)
    backlog("elsewhere", 100, group="other", priority=9)
    run = one_run("single")

    assert claimed(node, 1) == [run]


def test_a_trigger_follows_a_claim_that_stopped_short_at_once(node):
    backlog("elsewhere", 100, group="other", priority=9)
    run = one_run("single")
    claimer = Claimer(claims.claim, WakeupListener())
    claimer.aim(node.for_runs)

    assert (claimer.claim(8, START), claimer.wait) == ([], 0)
    started = claimer.claim(8, START)
    assert ([attempt.run for attempt in started], claimer.wait) == ([run], None)


def test_a_long_line_of_steps_hides_no_lock_that_a_later_step_needs(node):
    steps = [{"name": f"s{n}", "command": "true", "locks": [f"lock-{n % 3}"]} for n in range(150)]
    request_run(define("flow", command=None, steps=steps, locks=["flow"]), now=at(5))
    node.open_parents(now=START)
    one_run("all", locks=["flow", "lock-0", "lock-1", "lock-2"], priority=9)

    assert [run.step for run in claimed(node)] == ["s0", "s1", "s2"]


def test_runs_that_a_back_off_passes_over_keep_their_places_in_a_lock(node, monkeypatch):
    set_capacity("db", 100)
    [first, *_] = backlog("first", 100, locks=["db"], concurrency=100)
    one_run("later", locks=["db"], cpus=1)
    monkeypatch.setattr(node.redis_locks, "waits", lambda: {first.limit_id: 0.01})

    assert claimed(node, 1) == []


@pytest.mark.parametrize("seed", range(3))
def test_runs_start_in_order_however_little_is_read_at_a_time(monkeypatch, seed):
    monkeypatch.setattr(queue_reader, "SPARE_ROWS", 2)
    dice, node = random.Random(seed), PaperNode(cpus=64, now=START)
    for number in range(25):
        group, length = dice.choice(["default", "a", "b"]), dice.choice([1, 2, 12])
        fields = {"cpus": dice.randint(1, 6) / 100, "priority": dice.randrange(10)}
        backlog(f"task-{number}", length, group=group, **fields)
    ours = QueueEntry.objects.filter(target="group:default").order_by("rank", "due_at", "pk")
    expected, started = list(ours.values_list("pk", flat=True)), []

    while runs := claimed(node, dice.randint(1, 5)):
        started += [run.pk for run in runs]

    assert started == expected


@pytest.mark.mysql
def test_a_claim_reads_no_more_behind_lines_ten_times_as_long(node):
    team("quota", max_running=0)
    set_capacity("db", 0)

    def cost(length):
        backlog("plain", length)
        backlog("elsewhere", length, group="other", priority=9)
        backlog("locked", length, locks=["db"], priority=9)
        backlog("serial", length, concurrency=1, priority=0)
        backlog("held", length, project="quota")
        for _ in range(2):
            before, attempts = rows_read(), node.claim(now=START)
            rows = rows_read() - before
            assert len(attempts) == 8
            for attempt in attempts:
                node.finish(attempt, now=START)
        return rows

    assert cost(150) + 100 > cost(1350)


@pytest.mark.mysql
def test_serial_tasks_that_start_and_end_together_read_none_of_their_history(node):
    tasks = [define(name, concurrency=1) for name in ("one", "two", "three")]

    def cost(past_runs):
        done = {"state": "succeeded", "due_at": START, "finished_at": START}
        bulk.insert([Run.of(task, **done) for task in tasks for _ in range(past_runs)])
        for task in tasks * 2:
            request_run(task)
        before = rows_read()
        for _ in range(2):
            started = node.claim(now=START)
            assert len(started) == 3
            ends = [
                Result(token=each.token, ending="stopped", finished_at=START) for each in started
            ]
            record_results(ends, START)
        return rows_read() - before

    short = cost(20)
    assert cost(500) <= 1.2 * short


@pytest.mark.mysql
def test_later_runs_stand_in_for_those_that_another_claim_has_locked(node, database_server):
    runs = backlog("job", 6)
    with closing(database_server._connect()) as other:
        other.select_db(connection.settings_dict["NAME"])
        other.query("BEGIN")
        other.query(f"UPDATE tickwork_queueentry SET `rank` = `rank` WHERE run_id = {runs[1].pk}")

        assert claimed(node, 3) == [runs[0], runs[2], runs[3]]
