"""What must hold of parents that let a few children go at once: fan-outs and rolling broadcasts."""

from collections.abc import Iterator

from bench.chaos import probe
from bench.chaos.evidence import Evidence
from bench.chaos.share_rules import Cap


def widths(evidence: Evidence) -> Iterator[Cap]:
    for parent, children in _families(evidence):
        task = evidence.tasks[evidence.runs[parent].task]
        most = task.get("max_parallel") or task["broadcast"]["at_once"]
        keys = [key for key in evidence.executions if key[0] in children]
        yield Cap(f"run {parent}", most, dict.fromkeys(keys, 1))


def violations(evidence: Evidence) -> Iterator[str]:
    for parent, children in _families(evidence):
        run, states = evidence.runs[parent], [evidence.runs[each].state for each in children]
        if (run.state == "succeeded") != (set(states) == {"succeeded"}):
            yield f"run {parent} is {run.state}, and its children are {states}"
        rule = _of_fan_out if "for_each" in evidence.tasks[run.task] else _of_rolling_broadcast
        yield from rule(parent, children, evidence)


def _families(evidence: Evidence) -> Iterator[tuple[int, list[int]]]:
    for run_id, run in evidence.runs.items():
        is_window = evidence.has_children(run) and not evidence.is_workflow(run)
        if is_window and ((children := evidence.children_of(run_id)) or run.state == "succeeded"):
            yield run_id, children


def _of_fan_out(parent: int, children: list[int], evidence: Evidence) -> Iterator[str]:
    source = evidence.tasks[evidence.runs[parent].task]["for_each"].partition(".")[0]
    wanted = probe.items(*evidence.last_execution(evidence.sibling(parent, source)))
    indexes = [evidence.runs[each].member for each in children]
    if sorted(indexes) != sorted(map(str, range(len(wanted)))):
        yield f"fan-out {parent} has the items {indexes}, of a list of {len(wanted)}"
        return
    item_of = {each: wanted[int(index)] for each, index in zip(children, indexes, strict=True)}
    for key, execution in evidence.executions.items():
        if key[0] in item_of and (given := execution.facts.get("item")) != item_of[key[0]]:
            yield f"attempt {key} was given the item {given}, and not {item_of[key[0]]}"


def _of_rolling_broadcast(parent: int, children: list[int], evidence: Evidence) -> Iterator[str]:
    """With `max_failures: 0`, only an earlier node's success makes room for the next."""
    at_once = evidence.tasks[evidence.runs[parent].task]["broadcast"]["at_once"]
    in_order = sorted(children, key=lambda each: evidence.runs[each].member)
    nodes = [evidence.runs[each].member for each in in_order]
    if len(set(nodes)) < len(nodes):
        yield f"broadcast {parent} has runs for {nodes}"
    done = {each: evidence.moments_of([each]) for each in in_order if evidence.has_succeeded(each)}
    for key, execution in evidence.executions.items():
        if key[0] in children:
            place, start = in_order.index(key[0]), execution.moments[0]
            room = sum(max(done[each], default=0) < start for each in in_order if each in done)
            if execution.node != nodes[place]:
                yield f"attempt {key} was for {nodes[place]}, and executed on {execution.node}"
            if place >= at_once + room:
                yield f"attempt {key} was number {place + 1}, and started after {room} successes"
