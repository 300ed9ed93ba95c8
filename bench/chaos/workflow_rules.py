"""What must hold of workflows, beyond what holds of each step as a run."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from bench.chaos.evidence import Evidence

GOOD = ("succeeded", "skipped")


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
    for step in steps:
        may_go = step.get("when") == "always" or all(
            states[up] == "succeeded" for up in step["after"]
        )
        if states[step["name"]] != "stopped" and may_go == (states[step["name"]] == "skipped"):
            yield f"step {step['name']} of run {parent_id} is {states[step['name']]} in {states}"
        yield from _early_starts(step, ids, evidence)


def _early_starts(step: dict[str, Any], ids: dict[str, int], evidence: Evidence) -> Iterator[str]:
    """By the tasks' own notes. What a crashed attempt may still do is for the rule on strays."""
    if starts := [
        e.moments[0] for key, e in evidence.executions.items() if key[0] == ids[step["name"]]
    ]:
        for name in step["after"]:
            if any(at > min(starts) for at in _moments(evidence, {ids[name]})):
                yield f"run {ids[step['name']]} started before step {name} had ended"


def _overlaps(evidence: Evidence) -> Iterator[str]:
    for name, task in evidence.tasks.items():
        if "steps" not in task or task["concurrency"] != 1:
            continue
        spans = []
        for parent in [run_id for run_id, run in evidence.runs.items() if run.task == name]:
            steps = {run_id for run_id, run in evidence.runs.items() if run.parent == parent}
            if moments := _moments(evidence, steps):
                spans.append((min(moments), max(moments), parent))
        for earlier, later in pairwise(sorted(spans)):
            if later[0] < earlier[1]:
                yield f"runs {earlier[2]} and {later[2]} of the serial workflow {name} overlapped"


def _moments(evidence: Evidence, run_ids: set[int]) -> list[float]:
    return [
        at
        for key, attempt in evidence.attempts.items()
        if key[0] in run_ids and attempt.state != "crashed" and key in evidence.executions
        for at in evidence.executions[key].moments
    ]
