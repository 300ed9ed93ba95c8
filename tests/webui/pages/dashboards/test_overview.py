from datetime import timedelta

import pytest
from django.db import connection

from tests.support.domain import PaperNode, define, fresh, request_run
from tests.webui.pages.support import count_queries, start, words, write_log
from tickwork.core.cluster import services
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Attempt, Node, Project, Role, Run, Signal, Task
from tickwork.core.planning import hold
from tickwork.core.projects.visibility import Visibility
from tickwork.core.reports import attention, change_token
from tickwork.core.runs import control

ALL_WELL = "Nothing needs attention"


def ago(**length):
    return database_now() - timedelta(**length)


@pytest.fixture
def node(project):
    """A healthy installation, which stays so however slow the test is."""
    services.beat(Role.MONITOR, "watcher", ago(hours=-1))
    return PaperNode(now=ago(hours=-1))


def overview(console):
    return words(console.get("/"))


def fail(task, node, *output):
    run, attempt = start(task, node)
    write_log(attempt, *output)
    node.finish(attempt, exit_code=3, log_chunks=len(output))
    return run


def test_a_newcomer_is_led_to_a_first_task(console, node):
    assert "Create your first task" in overview(console)
    assert ALL_WELL not in overview(console)


def test_what_runs_and_what_is_next_but_not_the_end_of_a_pause(console, node):
    run, _ = start(define("busy"), node)
    define("later", every="2h")
    define("sooner", every="10m")
    Task.objects.filter(pk=define("resting", every="1m").pk).update(paused=True)

    text = overview(console)

    assert ALL_WELL in text
    assert f"busy #{run.pk} on node-1" in text
    assert text.index("sooner") < text.index("later")
    assert "resting" not in text


def test_a_failure_shows_its_reason_and_last_line_until_a_rerun_succeeds(console, node):
    run = fail(define(), node, "fine\n\x1b[31m<b>disk", " full</b>\x1b[0m\n", "\n")

    page = console.get("/")
    assert "1 thing needs attention" in words(page)
    assert fresh(run).reason.lower() in words(page).lower()
    assert ">&lt;b&gt;disk full&lt;/b&gt;</code>" in page.text

    assert console.post(f"/overview/rerun/{run.pk}", {"next": "/"}).url == "/"
    assert f"#{run.pk + 1} is queued" in overview(console)

    node.finish(node.claim()[0])
    assert ALL_WELL in overview(console)


def test_a_workflow_shows_the_last_line_of_its_failed_step(console, node):
    request_run(define(command=None, steps=[{"name": "load", "command": "false"}]))
    node.open_parents()
    [step] = node.claim()
    write_log(step, "no such table\n")
    node.finish(step, exit_code=1, log_chunks=1)

    page = console.get("/")

    assert "no such table" in words(page)
    assert f'href="/runs/{step.run_id}"' in page.text


def test_a_broadcast_fails_though_its_last_shard_succeeded(console, node):
    other = PaperNode("node-2", now=ago(hours=-1))
    request_run(define(broadcast=True))
    node.open_parents(now=database_now())
    node.finish(node.claim()[0], exit_code=1)
    other.finish(other.claim()[0])

    assert "job failed" in overview(console)


def test_a_broken_schedule_says_why(console, node):
    define(every="1h")
    Task.objects.update(schedule_error="unknown zone", next_at=None)

    assert "job has a broken schedule, and will not run Unknown zone" in overview(console)


def test_a_node_is_listed_when_silent_and_when_crashed_until_that_is_dismissed(console, node):
    define()
    lost = PaperNode("lost", now=ago(minutes=5))
    assert "Node lost is silent" in overview(console)

    nodes.declare_crashed(lost.session_id, beats=1, now=database_now())
    assert "Node lost has crashed" in overview(console)

    console.post("/nodes/lost/dismiss")
    assert ALL_WELL in overview(console)


def test_missing_roles_and_a_hold_are_each_said_once(console):
    hold.hold(by="ada", reason="restoring")

    text = overview(console)

    for trouble in ("No trigger is running", "No monitor is running", "restoring"):
        assert text.count(trouble) == 1


def test_runs_that_no_node_serves_are_listed_at_once_and_together(console, node):
    task = define(group="gpu")
    first, _ = request_run(task), request_run(task)

    assert f"#{first.pk} and 1 more are waiting No live node in group gpu" in overview(console)


def test_a_run_behind_its_limit_is_listed_once_it_has_waited_long(console, node):
    task = define()
    blocker, _ = start(task, node)
    request_run(task)
    assert ALL_WELL in overview(console)

    [line] = attention.survey(task.project, Visibility(), ago(minutes=-6)).lines.first

    assert line.blocker_id == blocker.pk
    assert "concurrency limit is 1" in line.reason


def test_runs_for_past_times_are_left_alone_while_their_line_moves(console, node):
    task = define()
    for _ in range(2):
        request_run(task, now=ago(days=3))
    assert len(node.claim()) == 1
    assert ALL_WELL in overview(console)

    Attempt.objects.update(started_at=ago(minutes=6))

    assert "is waiting" in overview(console)


def test_pauses_and_drains_are_listed_once_they_seem_forgotten(console, node):
    run = request_run(define("work"))
    control.pause(run.pk, by="bob")
    define("endless", every="1h"), define("timed", every="1h")
    resting = Task.objects.exclude(name="work")
    resting.update(paused=True, paused_by="cy", pause_reason="audit", paused_at=ago(hours=23))
    resting.filter(name="timed").update(paused_until=ago(days=-7))
    console.post("/nodes/node-1/drain")
    assert ALL_WELL in overview(console)

    resting.update(paused_at=ago(days=3))
    Signal.objects.update(sent_at=ago(hours=2))
    Node.objects.update(drained_at=ago(days=2))

    text = overview(console)
    assert "3 things need attention" in text
    assert "endless is still paused, with no end set audit Paused by cy 3 days ago" in text
    assert f"work #{run.pk} is still paused Paused by bob 2 hours ago" in text
    assert "node-1 is still drained, and starts nothing Drained by ada 2 days ago" in text

    for path in (f"/runs/{run.pk}/resume", "/tasks/endless/resume", "/nodes/node-1/undrain"):
        console.post(path)
    assert ALL_WELL in overview(console)


def test_many_troubles_take_no_more_queries_and_are_counted_in_full(console, node):
    def add(number):
        task = define(f"failing-{number}", every="1h")
        node.finish(start(task, node)[1])
        fail(task, node, "broken\n")
        request_run(define(f"stuck-{number}", group="gpu"))
        control.pause(request_run(task).pk, by="bob")
        Signal.objects.update(sent_at=ago(hours=2))
        PaperNode(f"silent-{number}", now=ago(hours=1))

    start(define("busy"), node)
    add(0)
    few = count_queries(console, "/")
    for number in range(1, 10):
        add(number)

    assert count_queries(console, "/") == few
    assert "40 things need attention" in overview(console)
    assert "2 more failing" in overview(console)


@pytest.mark.mysql
def test_the_overview_and_the_change_token_do_not_read_history(console, node):
    def rows_read():
        cursor.execute("SHOW SESSION STATUS LIKE 'Handler_read%%'")
        return sum(int(count) for _, count in cursor.fetchall())

    fail(define("failing"), node)
    for name in ("first", "second", "third"):
        node.finish(start(define(name), node)[1])
    columns = ", ".join(f"`{f.column}`" for f in Run._meta.concrete_fields if not f.primary_key)
    with connection.cursor() as cursor:
        for _ in range(11):
            cursor.execute(
                f"INSERT INTO tickwork_run ({columns}) SELECT {columns} FROM tickwork_run"
            )
        cursor.execute("ANALYZE TABLE tickwork_run")
        before = rows_read()

        assert "failing failed" in overview(console)
        change_token.take(Project.named("default"))

        assert rows_read() - before < 1000
