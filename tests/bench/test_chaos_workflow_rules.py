"""The checker's rule for workflows, on made-up evidence."""

import pytest

from bench.chaos.evidence import Evidence, Run
from tests.bench.test_chaos_rules import broken_rules, change, execute

STEPS = [{"name": "a", "after": []}, {"name": "b", "after": ["a"]}]
STEP = {"concurrency": None, "retries": 0}


@pytest.fixture
def evidence():
    """Two runs of a serial workflow: 1 succeeds, and 4 fails at its first step."""
    made = Evidence(
        tasks={
            "flow": {"steps": STEPS, "concurrency": 1, "retries": 0},
            "flow/a": STEP,
            "flow/b": STEP,
        },
        runs={
            1: Run("flow", "succeeded", "", None),
            2: Run("flow/a", "succeeded", "", None, parent=1),
            3: Run("flow/b", "succeeded", "", None, parent=1),
            4: Run("flow", "failed", "", None),
            5: Run("flow/a", "failed", "", None, parent=4),
            6: Run("flow/b", "skipped", "step a failed", None, parent=4),
        },
        requested={1: "flow", 4: "flow"},
    )
    execute(made, (2, 1), 100)
    execute(made, (3, 1), 110)
    execute(made, (5, 1), 120, state="failed")
    return made


def run_after_the_failure(evidence):
    change(evidence.runs[6], state="succeeded")
    execute(evidence, (6, 1), 130)


def test_sound_workflows_pass(evidence):
    assert broken_rules(evidence) == set()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda e: execute(e, (3, 1), 103),
        lambda e: execute(e, (5, 1), 112, state="failed"),
        lambda e: e.runs.pop(6),
        lambda e: e.runs.update({7: Run("flow/b", "skipped", "twice", None, parent=4)}),
        lambda e: change(e.runs[4], state="succeeded"),
        run_after_the_failure,
    ],
    ids=["early", "overlap", "lost step", "doubled step", "false success", "not skipped"],
)
def test_each_kind_of_violation_is_found(evidence, spoil):
    spoil(evidence)

    assert broken_rules(evidence) == {"workflows"}
