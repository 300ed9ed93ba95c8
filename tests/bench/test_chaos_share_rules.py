"""The rules on locks, quotas and placement: a clean run, spoiled in one way at a time."""

import pytest

from bench.chaos.evidence import Chunk, Evidence, Harm, Run, Spell
from bench.chaos.rules import judge
from tests.bench.test_chaos_rules import NODE, broken_rules, change, execute, keep_chunks, printed

JOB = {"concurrency": None, "retries": 0, "cpus": 1, "memory": 100, "locks": ["db"]}
RUNS = {1: "ours", 2: "ours", 3: "theirs"}
STORED = sum(len(printed((run, 1), range(5)).encode()) for run in (1, 2))


@pytest.fixture
def evidence():
    """Three runs at once, which fill every cap: two of the team, and one of `default`."""
    made = Evidence(
        tasks={"ours": JOB, "theirs": JOB},
        projects={"ours": "team"},
        locks={("team", "db"): 2},
        quotas={"team": {"running": 2, "cpus": 2, "memory": 200, "queued": 1, "stored": STORED}},
        offer={"cpus": 3, "memory": 300},
        most_queued={"team": 1, "default": 9},
        counted_bytes={"team": STORED},
        runs={run: Run(task, "succeeded", "", None) for run, task in RUNS.items()},
        requested=RUNS,
    )
    for run in RUNS:
        execute(made, (run, 1), 100 + run)
    return made


def cut(evidence, run, *, understated=0):
    """Leave out the last two lines, as a quota does."""
    attempt, size = evidence.attempts[run, 1], len(printed((run, 1), [3, 4]).encode())
    notice = f"[tickwork] at least {size - understated} bytes of output are missing here: ..."
    keep_chunks(attempt, [*attempt.chunks[:3], Chunk(0, "system", notice), Chunk(0, "system", "")])
    evidence.counted_bytes["team"] -= size * (RUNS[run] == "ours")


def allow(**amounts):
    return lambda evidence: evidence.quotas["team"].update(amounts)


def test_a_clean_run_needs_no_exemption_even_with_output_left_out(evidence):
    assert judge(evidence) == ([], {})
    cut(evidence, 1)
    assert judge(evidence) == ([], {})


@pytest.mark.parametrize(
    ("rule", "spoil"),
    [
        ("locks", lambda e: e.locks.clear()),
        ("quotas", allow(running=1)),
        ("quotas", allow(cpus=1.5)),
        ("quotas", allow(memory=199)),
        ("quotas", allow(queued=0)),
        ("quotas", allow(stored=STORED - 1)),
        ("quotas", lambda e: e.counted_bytes.update(team=STORED - 1)),
        ("quotas", lambda e: change(e.runs[3], cause="quota")),
        ("quotas", lambda e: cut(e, 3)),
        ("quotas", lambda e: (cut(e, 1), allow(stored=10**6)(e))),
        ("output", lambda e: cut(e, 1, understated=1)),
        ("placement", lambda e: e.offer.update(cpus=2.5)),
        ("placement", lambda e: e.offer.update(memory=299)),
    ],
)
def test_each_kind_of_violation_is_found_by_its_rule_alone(evidence, rule, spoil):
    spoil(evidence)

    assert broken_rules(evidence) == {rule}


def test_only_a_crashed_attempt_of_a_frozen_runner_may_overfill_a_lock(evidence):
    evidence.locks.clear()
    evidence.spells.append(Spell(Harm.RUNNER_FROZEN, NODE, 101, 106))
    assert broken_rules(evidence) == {"locks"}

    execute(evidence, (1, 1), 101, state="crashed")
    evidence.runs[1].state = "crashed"

    assert judge(evidence) == ([], {"limit exceeded: runner frozen": 1})
