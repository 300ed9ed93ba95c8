"""What one project's work may not do to another's, or hide from its own."""

from tests.support.domain import PaperNode
from tests.tickwork.core.support import START, claimed, define, reason, request_run
from tests.tickwork.core.teams import backlog, one_run, team
from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.models import Node, Project, Run
from tickwork.core.projects import queue_length
from tickwork.core.runs import children
from tickwork.core.sql import limits


def test_a_run_that_waits_for_its_own_project_holds_back_no_other(project):
    team("other")
    node = PaperNode(cpus=4, now=START)
    one_run("daemon", cpus=0.1, project="other")
    node.claim(now=START)
    one_run("large", cpus=4, project="other")
    node.claim(now=START)
    backlog("small", 5, cpus=1)

    assert len(claimed(node)) == 3


def test_a_large_run_keeps_its_room_while_another_trigger_has_its_project_lock(
    project, monkeypatch
):
    team("other")
    node = PaperNode(cpus=4, now=START)
    backlog("small", 4, cpus=1)
    running = node.claim(now=START)
    one_run("large", cpus=4, project="other")
    backlog("small", 20, cpus=1)
    for attempt in running[:3]:
        node.finish(attempt, now=START)
        assert claimed(node) == []

    project_lock = limits.project_lock_of(Project.named("other").pk)
    monkeypatch.setattr(RedisLocks, "waits", lambda _: {project_lock: 0.01})

    assert claimed(node) == []


def test_a_run_says_that_an_earlier_one_keeps_the_quotas_place(project):
    team("other")
    idle, busy = PaperNode(now=START), PaperNode("busy", groups=["busy"], slots=1, now=START)
    one_run("hog", group="busy", project="other")
    busy.claim(1, now=START)
    team(max_running=1)
    one_run("first", group="busy")
    second = one_run("second")

    assert claimed(idle) == []
    assert reason(second) == "waiting behind earlier runs for the project's quota of running runs"


def test_a_node_that_may_claim_nothing_keeps_no_lock_for_its_runs(project):
    fit = PaperNode(now=START)
    PaperNode("outdated", groups=["old"], now=START)
    Node.objects.filter(name="outdated").update(mismatch="its release is too old")
    one_run("stranded", group="old", locks=["db"])
    one_run("next", locks=["db"])

    assert len(claimed(fit)) == 1


def test_nested_workflows_cannot_multiply_past_the_queues_quota(project, monkeypatch):
    monkeypatch.setattr(children, "MAX_STEPS", 6)
    node = PaperNode(now=START)
    team(max_queued=1)
    task = define("level-0", concurrency=None)
    for level in (1, 2, 3):
        steps = [{"name": f"step-{number}", "task": task.name} for number in range(6)]
        task = define(f"level-{level}", command=None, concurrency=None, steps=steps)
    request_run(task)

    while node.open_parents(now=START):
        assert queue_length.read(project) <= 1 + 6 + 6

    assert Run.objects.filter(reason__contains="far past its quota").exists()
