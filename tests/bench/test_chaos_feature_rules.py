"""The checker's rules for files, events, windows, conditions and approvals, on made-up evidence."""

import pytest

from bench.chaos import probe
from bench.chaos.evidence import Decision, Evidence, Run, StartEvent, Upgrade, Version
from tests.bench.test_chaos_rules import broken_rules, change, execute

PLAIN = {"concurrency": None, "retries": 0}
STEPS = [
    {"name": "list", "after": [], "bundle": "kit"},
    {"name": "each", "after": ["list"], "for_each": "list.items", "max_parallel": 2},
    {"name": "full", "after": ["list"], "if": {"list.mode": "full"}},
    {"name": "ask", "after": ["each", "full"], "approval": {}},
    {"name": "ship", "after": ["list", "ask"], "bundle": "kit"},
]
HOOK = StartEvent("heard", "delivery")


def done(task, **fields):
    return Run(task, "succeeded", "", None, **fields)


def note(evidence, run_id, start, **facts):
    execute(evidence, (run_id, 1), start)
    evidence.executions[run_id, 1].facts = facts


def roll(evidence, run_id, start):
    note(evidence, run_id, start)
    change(evidence.attempts[run_id, 1], node=evidence.runs[run_id].member)
    change(evidence.executions[run_id, 1], node=evidence.runs[run_id].member)


def item(evidence, index, start):
    note(evidence, 10 + index, start, item=probe.items(2, 1)[index], inputs="sum")


@pytest.fixture
def evidence():
    """A workflow (1), a rolling broadcast (20), and the runs that its end and a webhook start."""
    made = Evidence(
        tasks={
            "flow": {**PLAIN, "steps": STEPS},
            **{f"flow/{step['name']}": {**PLAIN, **step} for step in STEPS},
            "roll": {**PLAIN, "concurrency": 1, "broadcast": {"at_once": 2}},
            "heard": {**PLAIN, "on": [{"task": "flow", "when": "success"}, {"webhook": {}}]},
        },
        runs={
            1: done("flow"),
            **{
                n: done(f"flow/{s['name']}", parent=1, member=s["name"])
                for n, s in enumerate(STEPS, 2)
            },
            **{10 + n: done("flow/each", parent=3, member=str(n)) for n in range(5)},
            20: done("roll"),
            **{20 + n: done("roll", parent=20, member=f"node-{n}") for n in (1, 2, 3)},
            30: done("heard", event="1"),
            31: done("heard", event=HOOK.name),
        },
        requested={1: "flow", 20: "roll"},
        uploaded={"first", "second"},
        acknowledged={Version("bundle", 2, "second")},
        downloaded={Version("bundle", 2, "second")},
        upgrade=Upgrade(160.5, 163, spanning_run=6),
        sent={HOOK: {31}},
        decisions={
            5: [Decision("approve", 150, True, False), Decision("reject", 150, False, False)]
        },
    )
    change(made.runs[4], state="skipped", reason="list.mode is quick")
    note(made, 2, 100, bundle="first", made="sum", mode="quick")
    for index, start in enumerate([110, 110, 120, 120, 130]):
        item(made, index, start)
    note(made, 6, 160, bundle="first", inputs="sum")
    for run_id, start in {21: 100, 22: 100, 23: 110}.items():
        roll(made, run_id, start)
    note(made, 30, 200, event="1")
    note(made, 31, 200, event=HOOK.name)
    return made


def facts(evidence, run_id):
    return evidence.executions[run_id, 1].facts


def lose(evidence, run_id):
    del evidence.runs[run_id]
    for records in (evidence.executions, evidence.attempts, evidence.seen_ended):
        del records[run_id, 1]


def crash(evidence, run_id, start):
    given = facts(evidence, run_id)
    execute(evidence, (run_id, 1), start, state="crashed")
    facts(evidence, run_id).update(given)
    change(evidence.runs[run_id], state="crashed")


def decide(evidence, *decisions):
    evidence.decisions[5] = [Decision(*each) for each in decisions]


SPOILERS = {
    "files": [
        lambda e: facts(e, 6).update(bundle="second"),
        lambda e: e.uploaded.remove("first"),
        lambda e: facts(e, 6).update(inputs=""),
        lambda e: facts(e, 12).update(inputs="torn"),
    ],
    "uploads": [
        lambda e: e.downloaded.clear(),
        lambda e: e.acknowledged.add(Version("bundle", 2, "first")),
        lambda e: e.downloaded.add(Version("script", 1, "torn")),
    ],
    "upgrade": [
        lambda e: change(e, upgrade=e.upgrade._replace(end=165)),
        lambda e: crash(e, 31, start=158),
    ],
    "events": [
        lambda e: lose(e, 30),
        lambda e: lose(e, 31),
        lambda e: e.sent.clear(),
        lambda e: e.sent[HOOK].add(30),
        lambda e: (e.runs.update({32: done("heard", event="1")}), note(e, 32, 210, event="1")),
        lambda e: facts(e, 31).update(event="another"),
    ],
    "windows": [
        lambda e: item(e, 2, 112),
        lambda e: lose(e, 14),
        lambda e: facts(e, 14).update(facts(e, 13)),
        lambda e: (roll(e, 22, 110), roll(e, 23, 100)),
        lambda e: note(e, 23, 110),
        lambda e: change(e.runs[20], state="failed"),
    ],
    "workflows": [lambda e: facts(e, 2).update(mode="full"), lambda e: item(e, 0, 103)],
    "approvals": [
        lambda e: decide(e),
        lambda e: decide(e, ("approve", 150, True, False), ("approve", 150, True, False)),
        lambda e: decide(e, ("approve", 150, False, True), ("reject", 150, True, False)),
        lambda e: decide(e, ("approve", 150, False, False), ("reject", 150, False, True)),
        lambda e: decide(e, ("approve", 170, True, False)),
    ],
    "reasons": [lambda e: e.unexplained.add(6)],
}


def test_a_clean_run_passes_even_if_the_winners_answer_was_lost(evidence):
    assert broken_rules(evidence) == set()
    decide(evidence, ("approve", 150, False, True), ("reject", 150, False, False))
    assert broken_rules(evidence) == set()


def test_a_run_that_ended_before_its_listener_was_defined_needs_no_event(evidence):
    lose(evidence, 30)
    evidence.ended_early.add(1)

    assert broken_rules(evidence) == set()


@pytest.mark.parametrize(
    ("rule", "number"), [(rule, n) for rule in SPOILERS for n in range(len(SPOILERS[rule]))]
)
def test_each_kind_of_violation_is_found_by_its_rule_alone(evidence, rule, number):
    SPOILERS[rule][number](evidence)

    assert broken_rules(evidence) == {rule}
