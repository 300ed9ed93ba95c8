"""The seventh promise. What happened is known from the senders, and from the tasks' own notes."""

from collections import defaultdict
from collections.abc import Iterator

from bench.chaos.evidence import Evidence, StartEvent

STARTS_AFTER = {
    "success": ("succeeded",),
    "always": ("succeeded", "failed", "crashed", "missed", "stopped"),
}


def violations(evidence: Evidence) -> Iterator[str]:
    happened = {*evidence.sent, *_endings(evidence)}
    records = defaultdict(list)
    for run_id, run in evidence.runs.items():
        if run.event is not None:
            records[StartEvent(run.task, run.event)].append(run_id)
            if run.state == "skipped":  # The load pauses no such task, and fills no such queue.
                yield f"run {run_id} of {run.task} was skipped: {run.reason}"
    # Their listener may not have been there yet.
    early = set(map(str, evidence.ended_early))
    for event in sorted(each for each in happened if each in records or each.name not in early):
        run_ids = records.pop(event, [])
        if len(run_ids) != 1:
            yield f"the event {event.name} of {event.task} has the records {run_ids}"
        elif not (told := evidence.sent.get(event, set())) <= set(run_ids):
            yield f"the event {event.name} has the record {run_ids}, but was answered {told}"
    for event, run_ids in records.items():
        yield f"{event.task} has the records {run_ids} for {event.name!r}, which never happened"
    for key, execution in evidence.executions.items():
        given, run_of_it = execution.facts.get("event"), evidence.runs.get(key[0])
        if run_of_it and given != run_of_it.event:
            yield f"attempt {key} was given the event {given}, and not {run_of_it.event}"


def _endings(evidence: Evidence) -> Iterator[StartEvent]:
    """The rule on results holds these states to what the tasks themselves noted."""
    for name, task in evidence.tasks.items():
        for entry in task.get("on", []):
            for run_id, run in evidence.runs.items():
                if run.task == entry.get("task") and run.state in STARTS_AFTER[entry["when"]]:
                    yield StartEvent(name, str(run_id))
