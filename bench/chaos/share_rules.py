"""What must hold of what tasks share: named locks, their project's quotas, and a node."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bench.chaos.evidence import Evidence, Key

LEFT_OUT = re.compile(r"\[tickwork\] at least ([\d,]+) bytes of output are missing here")
# A log that was cut goes on only once its project has this much room.
ROOM_TO_GO_ON = 64 * 1024


class Cap(NamedTuple):
    name: str
    most: float
    takes: dict[Key, float]  # How much of it each attempt that executed has.


def locks(evidence: Evidence) -> Iterator[Cap]:
    holders: dict[tuple[str, str], dict[Key, float]] = {}
    for key, execution in evidence.executions.items():
        for name in evidence.tasks[execution.task].get("locks", []):
            holders.setdefault((evidence.project_of(execution.task), name), {})[key] = 1
    for (project, name), takes in holders.items():
        yield Cap(f"the lock {name} of {project}", evidence.locks.get((project, name), 1), takes)


def quotas(evidence: Evidence) -> Iterator[Cap]:
    for project, allowed in evidence.quotas.items():
        runs = evidence.executions.items()
        own = [key for key, each in runs if evidence.project_of(each.task) == project]
        yield Cap(f"running in {project}", allowed["running"], dict.fromkeys(own, 1))
        for field in ("cpus", "memory"):
            yield Cap(f"{field} in {project}", allowed[field], _reserved(evidence, own, field))


def nodes(evidence: Evidence) -> Iterator[Cap]:
    for node in {execution.node for execution in evidence.executions.values()}:
        own = [key for key, each in evidence.executions.items() if each.node == node]
        for field, most in evidence.offer.items():
            yield Cap(f"{field} on {node}", most, _reserved(evidence, own, field))


def _reserved(evidence: Evidence, keys: list[Key], field: str) -> dict[Key, float]:
    asked = {key: evidence.tasks[evidence.executions[key].task].get(field) for key in keys}
    return {key: amount for key, amount in asked.items() if amount}


def overfull_queues(evidence: Evidence) -> Iterator[str]:
    for run_id, run in evidence.runs.items():
        if run.cause == "quota" and evidence.project_of(run.task) not in evidence.quotas:
            yield f"run {run_id} was skipped for a quota that its project lacks"
    for project, allowed in evidence.quotas.items():
        if (seen := evidence.most_queued.get(project, 0)) > allowed["queued"]:
            yield f"{project} may have {allowed['queued']} queued runs, and had {seen}"


def miscounted_bytes(evidence: Evidence) -> Iterator[str]:
    stored: Counter[str] = Counter()
    cut = set()
    for (run_id, _), attempt in evidence.attempts.items():
        project = evidence.project_of(evidence.runs[run_id].task)
        for chunk in attempt.chunks:
            if chunk.stream != "system":
                stored[project] += len(chunk.text.encode())
            elif LEFT_OUT.search(chunk.text):
                cut.add(project)
    for project in cut - evidence.quotas.keys():
        yield f"output of {project} was left out, and it has no quota"
    for project, allowed in evidence.quotas.items():
        size, counted = stored[project], evidence.counted_bytes.get(project)
        if size != counted or size > allowed["stored"]:
            yield f"{project} stores {size} bytes of {allowed['stored']}, and counts {counted}"
        if project in cut and size + ROOM_TO_GO_ON < allowed["stored"]:
            yield f"output of {project} was left out, though it stores only {size} bytes"
