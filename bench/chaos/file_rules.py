"""What must hold of the files that runs are given: bundles, scripts and artifacts."""

from collections import defaultdict
from collections.abc import Iterator

from bench.chaos.evidence import Evidence


def wrong_versions(evidence: Evidence) -> Iterator[str]:
    seen_by_root = defaultdict(set)
    for key, execution in evidence.executions.items():
        for kind in evidence.tasks[execution.task].keys() & {"bundle", "script"}:
            seen_by_root[evidence.root_of(key[0]), kind].add(seen := execution.facts.get(kind))
            if seen not in evidence.uploaded:
                yield f"attempt {key} had the {kind} {seen}, which nobody uploaded"
    for (root, kind), versions in seen_by_root.items():
        if len(versions) > 1:
            yield f"the attempts of run {root} had {len(versions)} versions of its {kind}"


def wrong_uploads(evidence: Evidence) -> Iterator[str]:
    for kind, number, _ in sorted(evidence.acknowledged - evidence.downloaded):
        yield f"version {number} of the {kind} was acknowledged, and is lost"
    for kind, number, checksum in sorted(evidence.downloaded):
        if checksum not in evidence.uploaded:
            yield f"version {number} of the {kind} is not what anybody uploaded"


def wrong_inputs(evidence: Evidence) -> Iterator[str]:
    """A step has the artifact of the last attempt of each run before it, and no other."""
    made = {
        run_id: each.facts.get("made") for (run_id, _), each in sorted(evidence.executions.items())
    }
    for key, execution in evidence.executions.items():
        run, step = evidence.runs.get(key[0]), evidence.tasks[execution.task]
        if not (run and run.parent and "after" in step):
            continue
        before = [
            run_id
            for run_id in evidence.children_of(evidence.root_of(key[0]))
            if evidence.runs[run_id].member in step["after"]
        ]
        wanted = sorted(filter(None, map(made.get, evidence.with_descendants(before))))
        if (given := execution.facts.get("inputs", "")) != ",".join(wanted):
            yield f"attempt {key} had the inputs [{given}], and not {wanted}"
