import pytest

from tests.support.domain import PaperNode, fresh
from tests.tickwork.core.support import (
    START,
    at,
    claimed,
    crash,
    define,
    outcome,
    reason,
    report,
    request_run,
    start,
)
from tickwork.core import queue
from tickwork.core.models import QueueEntry


@pytest.mark.parametrize(
    ("result", "state", "cause", "why"),
    [
        ({"exit_code": 3}, "succeeded", "exit_code", "exited with code 3"),
        ({"exit_code": 0}, "failed", "exit_code", "exited with code 0"),
        ({"exit_code": 127}, "failed", "exit_code", "127 (a shell's code for 'not found')"),
        ({"ending": "signalled", "signal": 9}, "failed", "signal", "killed by SIGKILL"),
        ({"ending": "signalled", "signal": 40}, "failed", "signal", "killed by signal 40"),
        ({"ending": "timeout"}, "failed", "timeout", "timed out after 1m30s"),
        ({"ending": "start_error", "error": "no java"}, "failed", "start_error", "start: no java"),
        ({"ending": "stopped"}, "crashed", "shutdown", "its node was shut down"),
        ({"ending": "lease_lost"}, "crashed", "node_lost", "lost its lease"),
        ({"ending": "lost", "error": "it vanished"}, "crashed", "node_lost", "it vanished"),
    ],
)
def test_every_ending_has_its_cause_and_frees_the_limit(node, result, state, cause, why):
    task = define(success_codes=[3], timeout=90)
    attempt = start(node, task)
    following = request_run(task)
    node.finish(attempt, now=at(5), **result)
    for row in (fresh(attempt), fresh(attempt.run)):
        assert (row.state, row.cause, row.finished_at) == (state, cause, at(5))
        assert row.reason.endswith(why)
    assert claimed(node) == [following]


def test_the_nodes_own_times_and_measures_are_kept(node):
    attempt = start(node, define())
    node.finish(attempt, started_at=at(1), now=at(5), cpu_seconds=1.5, peak_memory=2**33)
    kept = fresh(attempt)
    assert (kept.started_at, kept.cpu_seconds, kept.peak_memory) == (at(1), 1.5, 2**33)
    assert fresh(attempt.run).started_at == at(1)


def test_an_attempt_never_ends_before_it_began(node):
    attempt = start(node, define())
    node.finish(attempt, started_at=at(-600), now=at(-599))
    assert fresh(attempt).started_at == fresh(attempt).finished_at == START


def test_a_message_longer_than_its_column_is_cut_and_stored(node):
    attempt = start(node, define())
    message = "\udcff\0" + "🕰" * 100_000
    report(attempt, paused=False, progress=0.5, note=message)
    node.finish(attempt, ending="start_error", error=message, progress_note=message, now=at(1))
    assert reason(attempt.run) == "could not start: ?\0" + "🕰" * 480 + "…"
    assert len(fresh(attempt).progress_note) == 200


def test_retries_wait_twice_as_long_each_time_up_to_the_cap(node):
    attempt = start(node, define(retries=3, retry_delay=10, retry_max_delay=25))
    now = 0
    for number, delay in [(2, 10), (3, 20), (4, 25)]:
        node.finish(attempt, exit_code=1, now=at(now))
        assert outcome(attempt.run) == ("queued", "")
        now += delay
        queue.release_delayed(at(now - 0.001))
        assert claimed(node) == []
        queue.release_delayed(at(now))
        [retry] = node.claim(now=at(now))
        assert (retry.run, retry.number) == (attempt.run, number)
        assert retry.pk > attempt.pk  # The fencing number.
        attempt = retry
    node.finish(attempt, exit_code=1, now=at(now))
    assert outcome(attempt.run) == ("failed", "exit_code")
    assert fresh(attempt.run).started_at == START


@pytest.mark.parametrize(
    ("ending", "is_retried"),
    [
        *((ending, True) for ending in ("signalled", "timeout", "start_error", "lease_lost")),
        ("exited", False),
        ("stopped", True),
    ],
)
def test_only_failures_and_crashes_are_retried(node, ending, is_retried):
    attempt = start(node, define(retries=1, retry_delay=0))
    node.finish(attempt, ending=ending, now=START)
    assert claimed(node) == ([attempt.run] if is_retried else [])


def test_a_repeated_result_does_not_end_the_next_attempt(node):
    first = start(node, define(retries=2, retry_delay=0))
    node.finish(first, exit_code=1, now=at(1))
    [second] = node.claim(now=at(2))
    node.finish(first, exit_code=0, now=at(3))
    report(first, paused=True)
    assert (fresh(first).state, fresh(first).exit_code) == ("failed", 1)
    assert fresh(second).state == fresh(first.run).state == "running"


def test_a_result_for_an_unknown_attempt_changes_nothing(node):
    attempt = start(node, define())
    attempt.token = "0" * 32
    node.finish(attempt, now=at(1))
    report(attempt, paused=True)
    assert outcome(attempt.run) == ("running", "")


def test_a_late_success_cancels_a_retry_that_has_not_started(node):
    task = define(retries=1, retry_delay=0)
    attempt = start(node, task)
    following = request_run(task)
    crash(node)
    node.finish(attempt, now=at(30))
    assert outcome(attempt.run) == ("succeeded", "exit_code")
    assert fresh(attempt).state == "crashed"
    assert claimed(PaperNode("other")) == [following]
    assert not QueueEntry.objects.exists()


def test_a_late_failure_leaves_the_retry_queued(node):
    attempt = start(node, define(retries=1, retry_delay=0))
    crash(node)
    node.finish(attempt, exit_code=2, now=at(30))
    node.finish(attempt, exit_code=0, now=at(31))
    assert fresh(attempt).late_result == "failed: exited with code 2"
    assert claimed(PaperNode("other")) == [attempt.run]


@pytest.mark.parametrize(("retries", "state"), [(0, "crashed"), (1, "running")])
def test_a_late_success_is_shown_but_changes_no_run_that_has_moved_on(node, retries, state):
    attempt = start(node, define(retries=retries, retry_delay=0))
    crash(node)
    PaperNode("other").claim(now=at(20))
    node.finish(attempt, now=at(30))
    assert fresh(attempt).late_result == "succeeded: exited with code 0"
    assert fresh(attempt.run).state == state
