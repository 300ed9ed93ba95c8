"""The checker's rule that an agent rides out short faults, on made-up evidence."""

import pytest

from bench.chaos.evidence import Blow, Evidence, Harm, Run, Sighting, Spell
from bench.chaos.plan import ALL_WEBS
from tests.bench.test_chaos_rules import broken_rules, change, execute

AGENT = "agent-1"
OUTAGE = Spell(Harm.NO_GATEWAY, ALL_WEBS, 103, 109)


def blow(kind, start, end, target=AGENT):
    return Blow(kind, target, start, end, True, False)


@pytest.mark.parametrize(
    ("faults", "is_needless"),
    [
        ([], True),
        ([blow("cut gateway", 103, 110)], False),
        ([blow("cut gateway", 107, 110)], True),
        ([blow("cut gateway", 90, 100)], True),
        ([blow("cut gateway", 103, 110, "agent-2")], True),
        ([blow("cut gateway", 104, 106), blow("answer 502", 107, 109)], False),
        ([blow("double requests", 103, 110)], True),
        ([blow("kill web", 103, 110, "web-1")], True),
        ([Spell(Harm.WEB_HUNG, "web-1", 103, 110)], False),
        ([Spell(Harm.AGENT_DOWN, AGENT, 108, 110)], True),
        ([OUTAGE], True),
        ([OUTAGE, blow("cut gateway", 103, 110)], True),
        ([OUTAGE, Spell(Harm.AGENT_DOWN, AGENT, 108, 109)], False),
        ([Spell(Harm.RUNNER_KILLED, AGENT, 104, 104)], False),
        ([Spell(Harm.RUNNER_KILLED, AGENT, 90, 90)], True),
    ],
)
def test_a_crash_needs_a_killed_runner_or_a_long_fault_beside_a_live_gateway(faults, is_needless):
    assert broken_rules(crash_after(faults)) == ({"patience"} if is_needless else set())


@pytest.mark.parametrize(("down_since", "is_needless"), [(100, False), (104, True)])
def test_what_a_runner_killed_is_judged_by_when_its_agent_was_down(down_since, is_needless):
    evidence = crash_after([Spell(Harm.AGENT_DOWN, AGENT, down_since, 105)])
    evidence.attempts[1, 1].is_reported = True

    assert broken_rules(evidence) == ({"patience"} if is_needless else set())


@pytest.mark.parametrize(("down_since", "is_needless"), [(100, False), (104, True)])
def test_what_went_with_a_runner_that_exited_is_judged_likewise(down_since, is_needless):
    harms = Harm.AGENT_DOWN, Harm.RUNNER_EXITED
    evidence = crash_after([Spell(harm, AGENT, down_since, 105) for harm in harms])

    assert broken_rules(evidence) == ({"patience"} if is_needless else set())


def crash_after(faults):
    evidence = Evidence(
        tasks={"job": {"concurrency": 1, "retries": 0}},
        runs={1: Run("job", "crashed", "", None)},
        requested={1: "job"},
        blows=[each for each in faults if isinstance(each, Blow)],
        spells=[each for each in faults if isinstance(each, Spell)],
    )
    execute(evidence, (1, 1), 100, state="crashed")
    change(evidence.attempts[1, 1], node=AGENT)
    change(evidence.executions[1, 1], node=AGENT)
    evidence.seen_ended[1, 1] = Sighting(110, "crashed")
    return evidence
