"""Random work against the rules, counted anew from the definitions of the runs that execute."""

import random
import threading
from collections import Counter
from functools import partial

import pytest

from tests.support.domain import PaperNode
from tests.tickwork.core.support import START, define, reason, request_run, together
from tests.tickwork.core.teams import GIB, backlog, set_capacity, team
from tickwork.core.models import Run
from tickwork.core.runs import control

pytestmark = pytest.mark.usefixtures("project")

CAPACITIES = {"a": 1, "b": 2, "c": 3}
CAPS = {"runs": 4, "cpus": 5, "memory": 4 * GIB}


def furnish():
    for name in ("default", "capped"):
        quota = {"max_running": 4, "max_cpus": 5, "max_memory": 4 * GIB} if name == "capped" else {}
        team(name, **quota)
        for lock, capacity in CAPACITIES.items():
            set_capacity(lock, capacity, name)
    return [PaperNode(f"n{n}", groups=["default", f"g{n}"], cpus=4, now=START) for n in range(3)]


def random_fields(draw):
    return {
        "locks": draw.sample("abc", draw.choice([0, 0, 1, 1, 2])),
        "cpus": draw.choice([None, 1, 2, 4]),
        "memory": draw.choice([None, "1GiB", "3GiB"]),
        "concurrency": draw.choice([None, 1, 2]),
        "priority": draw.choice([3, 5]),
        "group": draw.choice(["default", "default", "g0", "g1"]),
        "retries": 1,
        "retry_delay": 0,
    }


def excesses(attempts):
    used = Counter()
    for attempt in attempts:
        spec, project = attempt.run.definition.spec, attempt.project_name
        used.update((project, lock) for lock in spec.locks)
        used[attempt.node_id, "node"] += spec.cpus or 0
        if project == "capped":
            used[project, "runs"] += 1
            used[project, "cpus"] += spec.cpus or 0
            used[project, "memory"] += spec.memory or 0
    most = {**CAPACITIES, **CAPS, "node": 4}
    return {key: count for key, count in used.items() if count > most[key[1]]}


def claim(node):
    attempts = node.claim(4, now=START)
    for attempt in attempts:
        attempt.project_name = attempt.run.project.name
    return attempts


@pytest.mark.parametrize("seed", range(2))
def test_no_limit_is_exceeded_and_every_run_gets_its_turn(seed):
    draw, nodes = random.Random(seed), furnish()
    names = [(f"t{n}", project) for n in range(4) for project in ("default", "capped")]
    tasks = [define(name, project=project, **random_fields(draw)) for name, project in names]
    running = []
    for _ in range(120):
        match draw.choice(["ask"] * 4 + ["claim"] * 4 + ["end"] * 2 + ["edit", "stop"]):
            case "ask":
                request_run(draw.choice(tasks))
            case "claim":
                running += claim(draw.choice(nodes))
            case "end" if running:
                attempt = running.pop(draw.randrange(len(running)))
                nodes[0].finish(attempt, exit_code=draw.choice([0, 0, 1]), now=START)
            case "edit":
                name, project = draw.choice(names)
                define(name, project=project, **random_fields(draw))
            case "stop" if run := Run.objects.filter(state="queued").last():
                control.stop(run.pk, by="tester", now=START)
        assert not excesses(running)
    while Run.objects.unfinished().exists():
        while started := [attempt for node in nodes for attempt in claim(node)]:
            running += started
        assert running, "Runs wait although nothing executes."
        assert not excesses(running)
        if waiting := Run.objects.filter(state="queued").first():
            assert "waiting" in reason(waiting)
        nodes[0].finish(running.pop(0), now=START)


@pytest.mark.mysql
def test_no_limit_is_exceeded_by_triggers_that_claim_and_report_at_once():
    draw, nodes = random.Random(7), furnish()
    for n in range(6):
        for project in ("default", "capped"):
            backlog(f"t{n}", 6, project=project, **random_fields(draw))
    running, guard, seen = set(), threading.Lock(), []

    def work(node):
        mine = []
        for _ in range(20_000):
            if not Run.objects.unfinished().exists():
                return
            started = claim(node)
            mine += started
            with guard:
                running.update(started)
                seen.append(excesses(running))
                running.difference_update(mine[:1])
            if mine:
                node.finish(mine.pop(0), now=START)

    together(*(partial(work, node) for node in nodes))
    assert not any(seen)
    assert Run.objects.filter(state="succeeded", attempt_count=1).count() == 72
