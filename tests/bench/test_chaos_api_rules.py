"""The checker's rule that each web node recovers by itself, on made-up evidence."""

import pytest

from bench.chaos.evidence import Blow, Evidence, Harm, Spell
from tests.bench.test_chaos_rules import broken_rules


@pytest.mark.parametrize(
    ("faults", "is_too_long"),
    [
        ([], True),
        ([("kill database", "database", 90, 125)], False),
        ([("freeze web", "web-1", 100, 115), ("kill bucket", "bucket", 130, 145)], False),
        ([("freeze web", "web-1", 100, 115), ("kill bucket", "bucket", 100, 115)], True),
        ([("freeze web", "web-2", 100, 150)], True),
        ([("kill redis", "redis", 100, 150)], True),
    ],
)
def test_only_faults_of_what_a_web_node_needs_excuse_its_refusals(faults, is_too_long):
    evidence = Evidence(
        blows=[Blow(*fault, True, False) for fault in faults],
        spells=[Spell(Harm.NO_WRITES, "web-1", 100, 150)],
    )

    assert broken_rules(evidence) == ({"composure"} if is_too_long else set())
