import json
from datetime import timedelta

import pytest

from tests.support.domain import define, fresh, request_run
from tests.tickwork.core.support import START
from tickwork.core.claiming import claims
from tickwork.core.gateway.claimer import Claimer
from tickwork.core.gateway.wakeup_listener import WakeupListener
from tickwork.core.models import Definition, Schema
from tickwork.core.planning import planning
from tickwork.core.runs import control
from tickwork.core.sql.compatibility import VERSION
from tickwork.spec import forward_compat
from tickwork.spec.forward_compat import UnsupportedDefinition

SOON = START + timedelta(seconds=61)
STEP = {"name": "a", "command": "true"}


@pytest.fixture(autouse=True)
def _nothing_met(monkeypatch):
    monkeypatch.setattr(forward_compat, "_avoided", set())


def from_later_release(task, **fields):
    stored = json.dumps(json.loads(task.definition.json) | fields)
    Definition.objects.filter(pk=task.definition_id).update(json=stored)
    return fresh(task)


@pytest.mark.parametrize(
    "later",
    [
        {"novelty": None},
        {"overlap": "merge"},
        {"steps": [STEP | {"novelty": 1}, STEP | {"when": "full_moon"}]},
        {"http": {"address": "in a new field"}},
        {"tags": ["a", {"b": 1}, {"c": 1}]},
    ],
)
def test_the_rest_of_a_definition_is_read(project, later):
    definition = from_later_release(define(retries=3), **later).definition
    assert (definition.spec.retries, definition.unknown_fields) == (3, tuple(later))
    assert len(definition.spec.steps or []) == len(later.get("steps", []))


def test_it_is_not_planned_or_overwritten_and_holds_up_no_other(project):
    task = from_later_release(define(every=60, now=START), novelty=1)
    other = define("other", every=60, now=START)
    assert (planning.plan_due(SOON), planning.plan_due(SOON)) == ([other], [])
    assert (fresh(task).next_at, fresh(task).schedule_error) == (task.next_at, "")
    with pytest.raises(UnsupportedDefinition, match="defined its novelty"):
        define(now=START)


@pytest.mark.parametrize("demands", [{}, {"cpus": 1}])
def test_its_run_stays_queued_and_holds_up_no_other(node, demands):
    task = define(priority=9, **demands)
    run, other = request_run(task), request_run(define("other", **demands))
    from_later_release(task, novelty=1)
    started = []
    claimer = Claimer(claims.claim, WakeupListener())
    claimer.aim(node.for_runs)
    for _ in range(3):
        started += claimer.claim(1, SOON)
        claimer.finish()
    assert [attempt.run_id for attempt in started] == [other.pk]
    assert (fresh(run).state, fresh(run).attempt_count) == ("queued", 0)
    control.stop(run.pk, by="tester", now=SOON)
    assert fresh(run).state == "stopped"


def test_code_that_the_schema_does_not_serve_plans_nothing(project):
    define(every=60, now=START)
    Schema.objects.update(version=VERSION + 1, oldest_served=VERSION + 1)
    assert planning.plan_due(SOON) == []
