"""A monitor plans on time only where agents wait for work and no trigger lives."""

import pytest

from monitor.planning import StandbyPlanner
from tests.support.domain import PaperNode
from tests.tickwork.core.support import START, at, define
from tickwork.core.models import Node


@pytest.mark.parametrize(
    ("kinds", "runs"), [([], 0), (["agent"], 1), (["agent", "trigger"], 0), (["trigger"], 0)]
)
def test_who_plans(project, kinds, runs):
    for kind in kinds:
        PaperNode(kind, now=START)
        Node.objects.filter(name=kind).update(kind=kind)
    task = define(every=60)

    StandbyPlanner(lambda: at(61)).step()

    assert task.runs.filter(state="queued").count() == runs
