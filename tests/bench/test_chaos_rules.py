"""The checker, on made-up evidence: a clean run, spoiled in one way at a time."""

import pytest

from bench.chaos import probe
from bench.chaos.evidence import (
    Attempt,
    Chunk,
    Evidence,
    Execution,
    Harm,
    Run,
    Sighting,
    Spell,
    Wakeup,
    read_diary,
)
from bench.chaos.rules import NO_SPACE, judge

NODE = "node-1"
SERIAL = {"every": 10, "start_at": "1970-01-01T00:01:40+00:00", "concurrency": 1, "retries": 1}


def printed(key, numbers):
    return "".join(probe.line(*key, number) for number in numbers)


def execute(evidence, key, start, *, state="succeeded"):
    """An attempt that prints a line in each of five seconds. A crashed one gives no exit code."""
    run, fence = evidence.runs[key[0]], len(evidence.attempts) + 1
    moments = [start + second for second in range(5)]
    code = {"succeeded": 0, "failed": 3}.get(state)
    evidence.executions[key] = Execution(
        run.task,
        NODE,
        fence,
        run.planned_at or start,
        moments,
        printed=[(at, number) for number, at in enumerate(moments, 1)],
        exit_code=code,
        exited_at=None if code is None else moments[-1],
    )
    chunks = [Chunk(n + 1, "stdout", printed(key, [n])) for n in range(5)]
    is_reported = state != "crashed"
    evidence.attempts[key] = Attempt(fence, NODE, state, "", code, "", is_reported, 5, chunks)
    evidence.seen_ended[key] = Sighting(start + 4.5, state)


@pytest.fixture
def evidence():
    """Due at 100 (retried after a crash), 110 and 120 (skipped), and 130; run 4 is stopped."""
    made = Evidence(
        tasks={"serial": SERIAL, "endless": {"concurrency": None, "retries": 9}},
        defined_at={"serial": 99},
        schedules_paused={"serial": Wakeup(135, 141, {})},
        runs={
            1: Run("serial", "succeeded", "", 100),
            2: Run("serial", "skipped", "overlap", 110, count=2),
            3: Run("serial", "succeeded", "", 130),
            4: Run("endless", "stopped", "", None),
        },
        requested={4: "endless"},
        stops={4: Wakeup(204, 204.1, {"attempts": [{}]})},
        logs={NODE: "INFO has joined"},
    )
    execute(made, (1, 1), 100, state="crashed")
    execute(made, (1, 2), 120)
    execute(made, (3, 1), 130)
    execute(made, (4, 1), 200, state="stopped")
    return made


def broken_rules(evidence):
    return {rule for rule, _ in judge(evidence).violations}


def change(thing, **fields):
    vars(thing).update(fields)


def keep_chunks(attempt, chunks):
    attempt.chunks = [chunk._replace(seq=seq) for seq, chunk in enumerate(chunks, 1)]
    attempt.log_chunks = len(chunks)


def test_a_clean_run_needs_no_exemption(evidence):
    assert judge(evidence) == ([], {})


SPOILERS = {
    "due times": [
        lambda e: e.runs.pop(2),
        lambda e: change(e.runs[2], count=1),
        lambda e: change(e.runs[2], count=3),
        lambda e: change(e.runs[2], reason=""),
        lambda e: e.runs.update({9: Run("serial", "missed", "late", 100)}),
        lambda e: e.runs.update({9: Run("serial", "missed", "late", 105)}),
        lambda e: e.runs.update({9: Run("serial", "missed", "late", 150)}),
        lambda e: change(e.executions[3, 1], due_at=100),
        lambda e: e.schedules_paused.clear(),
    ],
    "limits": [lambda e: execute(e, (3, 1), 123), lambda e: execute(e, (1, 2), 104)],
    "starts": [
        lambda e: change(e.executions[3, 1], starts=2),
        lambda e: change(e.executions[3, 1], node="node-2"),
        lambda e: e.tasks.update(serial={**SERIAL, "retries": 0}),
        lambda e: execute(e, (3, 2), 150),
    ],
    "strays": [
        lambda e: e.executions[3, 1].moments.append(134.6),
        lambda e: e.strays.append("run 3 attempt 1"),
    ],
    "endings": [
        lambda e: change(e.runs[2], state="queued"),
        lambda e: e.in_line.append(3),
        lambda e: (execute(e, (3, 1), 130, state="failed"), change(e.runs[3], state="failed")),
    ],
    "requests": [
        lambda e: e.requested.update({9: "endless"}),
        lambda e: e.requested.clear() or change(e.executions[4, 1], due_at=None),
        lambda e: e.stops.update({3: e.stops[4]}),
        lambda e: e.stops[4].answer.update(attempts=[]),
        lambda e: (e.seen_paused.update({(4, 1): 200.5}), e.unpaused_at.update({4: 201.5})),
    ],
    "results": [
        lambda e: change(e.executions[3, 1], exit_code=3),
        lambda e: change(e.executions[3, 1], exit_code=None, exited_at=None),
        lambda e: change(e.executions[1, 1], exit_code=0, exited_at=104),
        lambda e: change(e.attempts[1, 1], exit_code=0),
        lambda e: change(e.runs[3], state="stopped"),
        lambda e: e.seen_ended.update({(3, 1): Sighting(135, "crashed")}),
    ],
    "output": [
        lambda e: e.attempts[3, 1].chunks.pop(2),
        lambda e: change(e.attempts[3, 1], log_chunks=None),
        lambda e: keep_chunks(e.attempts[3, 1], e.attempts[3, 1].chunks[:4]),
        lambda e: keep_chunks(e.attempts[1, 1], e.attempts[1, 1].chunks[:4]),
        lambda e: keep_chunks(e.attempts[3, 1], e.attempts[3, 1].chunks[1:]),
        lambda e: keep_chunks(e.attempts[3, 1], e.attempts[3, 1].chunks * 2),
        lambda e: keep_chunks(e.attempts[3, 1], e.attempts[1, 2].chunks),
    ],
    "composure": [
        lambda e: e.mishaps.append("web-1 answered with 500"),
        lambda e: e.logs.update(web="Traceback (most recent call last):"),
    ],
}


@pytest.mark.parametrize(
    ("rule", "number"), [(rule, n) for rule in SPOILERS for n in range(len(SPOILERS[rule]))]
)
def test_each_kind_of_violation_is_found_by_its_rule_alone(evidence, rule, number):
    SPOILERS[rule][number](evidence)

    assert broken_rules(evidence) == {rule}


def test_a_due_time_during_the_last_pause_may_have_a_record(evidence):
    evidence.runs[9] = Run("serial", "skipped", "overlap", 140)

    assert not broken_rules(evidence)


def test_a_due_time_before_the_task_was_saved_may_have_none(evidence):
    evidence.tasks["serial"] = {**SERIAL, "start_at": "1970-01-01T00:01:30+00:00"}

    assert not broken_rules(evidence)


def test_an_attempt_that_thaws_beside_its_retry_is_caught(evidence):
    evidence.executions[1, 1].moments.append(122)

    assert broken_rules(evidence) == {"limits", "strays"}


@pytest.mark.parametrize(
    ("spell", "is_excused"),
    [
        (Spell(Harm.RUNNER_FROZEN, NODE, 102, 121.5), True),
        (Spell(Harm.RUNNER_FROZEN, NODE, 102, 120.5), False),
        (Spell(Harm.RUNNER_FROZEN, NODE, 121, 125), False),
        (Spell(Harm.RUNNER_FROZEN, "node-2", 102, 125), False),
        (Spell(Harm.RUNNER_KILLED, NODE, 102, 125), False),
    ],
)
def test_only_a_frozen_runner_excuses_executing_on(evidence, spell, is_excused):
    evidence.executions[1, 1].moments += [110, 122]
    evidence.spells.append(spell)

    assert broken_rules(evidence) == (set() if is_excused else {"limits", "strays"})


@pytest.mark.parametrize(
    ("spells", "is_excused"),
    [
        ([Spell(Harm.RUNNER_KILLED, NODE, 103.5, 103.5)], True),
        ([Spell(Harm.RUNNER_KILLED, NODE, 110, 110)], False),
        ([Spell(Harm.RUNNER_KILLED, NODE, 90, 90)], False),
        ([Spell(Harm.RUNNER_KILLED, "node-2", 103.5, 103.5)], False),
        ([Spell(Harm.DISK_FULL, NODE, 102, 111), Spell(Harm.RUNNER_KILLED, NODE, 110, 110)], True),
        ([Spell(Harm.DISK_FULL, NODE, 102, 111)], False),
    ],
)
def test_a_log_may_lack_only_what_a_killed_runner_still_held(evidence, spells, is_excused):
    keep_chunks(evidence.attempts[1, 1], evidence.attempts[1, 1].chunks[:3])
    evidence.spells = spells

    assert broken_rules(evidence) == (set() if is_excused else {"output"})
    assert judge(evidence).exemptions.total() == is_excused


@pytest.mark.parametrize(
    ("full", "misstated_by", "is_excused"),
    [((131, 133), 0, True), ((131, 133), 1, False), ((100, 110), 0, False)],
)
def test_a_gap_needs_a_full_disk_and_a_true_notice(evidence, full, misstated_by, is_excused):
    attempt = evidence.attempts[3, 1]
    size = len(printed((3, 1), [1, 2]).encode()) + misstated_by
    notice = Chunk(0, "system", f"[tickwork] {size} bytes of output are missing here: full.\n")
    keep_chunks(attempt, [attempt.chunks[0], notice, *attempt.chunks[3:]])
    evidence.spells.append(Spell(Harm.DISK_FULL, NODE, *full))

    assert broken_rules(evidence) == (set() if is_excused else {"output"})


@pytest.mark.parametrize(
    ("reason", "full_until", "is_excused"),
    [(NO_SPACE, 135, True), (NO_SPACE, 110, False), ("its outputs are too long", 135, False)],
)
def test_only_a_full_disk_may_fail_a_task_that_succeeded(evidence, reason, full_until, is_excused):
    change(evidence.attempts[3, 1], state="failed", cause="output", reason=reason)
    evidence.seen_claimed[3, 1], evidence.seen_ended[3, 1] = 130, Sighting(135, "failed")
    execute(evidence, (3, 2), 140)
    evidence.spells.append(Spell(Harm.DISK_FULL, NODE, 105, full_until))

    assert broken_rules(evidence) == (set() if is_excused else {"results"})


def test_the_diary_shows_a_second_start_and_a_stragglers_last_sign_of_life():
    start = "start serial node-1 7 1970-01-01T00:01:40Z"
    entries = [f"100.5 {start}", "101 printed 2", "104 tick", "102 exit 3", f"103 {start}"]

    executions = read_diary("".join(f"5 1 {entry}\n" for entry in entries))

    moments = [100.5, 101, 102, 103, 104]
    assert executions == {(5, 1): Execution("serial", NODE, 7, 100, moments, 2, [(101, 2)], 3, 102)}
