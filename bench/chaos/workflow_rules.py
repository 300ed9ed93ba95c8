"""What must hold of workflows, beyond what holds of each step as a run."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from bench.chaos.evidence import Evidence

GOOD = ("succeeded", "skipped")
DECIDED_BY = {"succeeded": "approve", "failed": "reject"}


def violations(evidence: Evidence) -> Iterator[str]:
    steps_of: defaultdict[int, list[int]] = defaultdict(list)
    for run_id, run in evidence.runs.items():
        if run.parent:
            steps_of[run.parent].append(run_id)
    for run_id, run in evidence.runs.items():
        has_started = steps_of[run_id] or run.state in ("succeeded", "failed")
        if evidence.is_workflow(run) and has_started:
            yield from _of_run(run_id, steps_of[run_id], evidence)
    yield from _overlaps(evidence)


def _of_run(parent_id: int, step_ids: list[int], evidence: Evidence) -> Iterator[str]:
    parent = evidence.runs[parent_id]
    steps = evidence.tasks[parent.task]["steps"]
    names = [evidence.runs[run_id].task.partition("/")[2] for run_id in step_ids]
    if sorted(names) != sorted(step["name"] for step in steps):
        yield f"workflow run {parent_id} has the steps {sorted(names)}"
        return
    ids = dict(zip(names, step_ids, strict=True))
    states = {name: evidence.runs[run_id].state for name, run_id in ids.items()}
    if (parent.state == "succeeded") != all(state in GOOD for state in states.values()):
        yield f"workflow run {parent_id} is {parent.state}, and its steps are {states}"
    spoilt: set[str] = set()  # Those that did not succeed, and all that this kept from running.
    for step in steps:  # The load lists them in order.
        name, before = step["name"], step["after"]
        is_blocked = bool(spoilt & set(before))
        is_reached = not before or any(states[up] == "succeeded" for up in before)
        may_go = step.get("when") == "always" or (is_reached and not is_blocked)
        may_go = may_go and _condition_holds(step, ids, evidence)
        if states[name] not in GOOD or (is_blocked and states[name] == "skipped"):
            spoilt.add(name)
        if states[name] != "stopped" and may_go == (states[name] == "skipped"):
            yield f"step {name} of run {parent_id} is {states[name]} in {states}"
        yield from _early_starts(step, ids, evidence)


def _condition_holds(step: dict[str, Any], ids: dict[str, int], evidence: Evidence) -> bool:
    """By what the earlier step noted that it published."""
    for reference, wanted in step.get("if", {}).items():
        source, output = reference.split(".")
        execution = evidence.executions.get(evidence.last_execution(ids[source]))
        if not execution or execution.facts.get(output) != wanted:
            return False
    return True


def wrong_approvals(evidence: Evidence) -> Iterator[str]:
    for run_id, run in evidence.runs.items():
        if not evidence.is_approval(run) or run.state not in DECIDED_BY:
            continue
        decisions = evidence.decisions.get(run_id, [])
        winners = [each for each in decisions if each.has_won]
        possible = winners or [each for each in decisions if each.is_in_doubt]
        if len(winners) > 1 or DECIDED_BY[run.state] not in [each.action for each in possible]:
            yield f"approval {run_id} is {run.state} after {decisions}"
            continue
        later = [
            each
            for each in evidence.children_of(evidence.root_of(run_id))
            if run.member in evidence.tasks[evidence.runs[each].task]["after"]
        ]
        if any(at < min(each.sent_at for each in decisions) for at in evidence.moments_of(later)):
            yield f"a step after approval {run_id} executed before anybody had decided"


def _early_starts(step: dict[str, Any], ids: dict[str, int], evidence: Evidence) -> Iterator[str]:
    """By the tasks' own notes."""
    family = evidence.with_descendants([ids[step["name"]]])
    if starts := [e.moments[0] for key, e in evidence.executions.items() if key[0] in family]:
        for name in step["after"]:
            if any(at > min(starts) for at in evidence.moments_of([ids[name]])):
                yield f"run {ids[step['name']]} started before step {name} had ended"


def _overlaps(evidence: Evidence) -> Iterator[str]:
    for name, task in evidence.tasks.items():
        if "steps" not in task or task["concurrency"] != 1:
            continue
        spans = []
        for parent in [run_id for run_id, run in evidence.runs.items() if run.task == name]:
            if moments := evidence.moments_of([parent]):
                spans.append((min(moments), max(moments), parent))
        for earlier, later in pairwise(sorted(spans)):
            if later[0] < earlier[1]:
                yield f"runs {earlier[2]} and {later[2]} of the serial workflow {name} overlapped"
