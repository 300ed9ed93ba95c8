"""The checker. Each rule yields what it finds against a promise, and any excuse for it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from bench.chaos import (
    agent_rules,
    api_rules,
    event_rules,
    file_rules,
    plan,
    probe,
    share_rules,
    window_rules,
    workflow_rules,
)
from bench.chaos.evidence import REACTION, Attempt, Evidence, Execution, Harm, Key, clock
from bench.chaos.share_rules import LEFT_OUT, Cap

UNFINISHED = ("waiting", "queued", "running", "paused")
FREEZE_SECONDS = 0.25  # The kernel freezes a tree a moment after it is asked to.
NO_SPACE = "No space left on device"
MISSING_OUTPUT = re.compile(r"\[tickwork\] ([\d,]+) bytes of output are missing here")


class Finding(NamedTuple):
    text: str
    excuse: str = ""  # Empty for a violation.


Findings = Iterator[Finding]


def due_times(evidence: Evidence) -> Findings:
    """Each due time has exactly one record, and at most one run executed for it."""
    for name, task in evidence.tasks.items():
        if "every" in task:
            yield from _due_times_of(name, evidence)
    for run_id, run in evidence.runs.items():
        if run.state in ("skipped", "missed") and not run.reason:
            yield Finding(f"run {run_id} is {run.state} without a reason")
    executed = defaultdict(set)
    for (run_id, _), execution in evidence.executions.items():
        root = evidence.root_of(run_id)
        if root not in evidence.requested and not evidence.tasks[execution.task].get("on"):
            member = evidence.runs[run_id].member if run_id in evidence.runs else ""
            executed[execution.task, member, execution.due_at].add(run_id)
            if root in evidence.runs and evidence.runs[root].planned_at != execution.due_at:
                yield Finding(f"run {run_id} executed for a due time that is not its own")
    for (name, _, due), run_ids in executed.items():
        if len(run_ids) > 1:
            yield Finding(f"{name} executed as runs {sorted(run_ids)} for {clock(due)}")


def _due_times_of(name: str, evidence: Evidence) -> Findings:
    task, pause = evidence.tasks[name], evidence.schedules_paused.get(name)
    if not pause:
        yield Finding(f"{name} was never paused, so its due times cannot be counted")
        return
    first, period = int(datetime.fromisoformat(task["start_at"]).timestamp()), task["every"]
    recorded = Counter(
        run.planned_at + index * period
        for run in evidence.runs.values()
        if run.task == name and run.planned_at is not None
        for index in range(run.count)
    )
    for due in range(first, int(pause.answered_at) + 1, period):
        records = recorded.pop(due, 0)
        # While the task was being saved or paused, a time may have been due or not.
        if records > 1 or (not records and evidence.defined_at[name] < due <= pause.sent_at):
            yield Finding(f"{name} has {records} records for {clock(due)}")
    for extra in recorded:
        yield Finding(f"{name} has a record for {clock(extra)}, when it was not due")


def limits(evidence: Evidence) -> Findings:
    """No more attempts at once than a task allows, and never two of one run.

    An attempt counts from its first sign of life to its last. So a frozen one that is killed
    counts no longer, and one that is thawed has counted all along.
    """
    groups: defaultdict[tuple[str, int], list[Key]] = defaultdict(list)
    for key, execution in evidence.executions.items():
        groups[f"run {key[0]}", 1].append(key)
        task = evidence.tasks[execution.task]
        if (most := task["concurrency"]) and "broadcast" not in task:  # That counts as one.
            groups[execution.task, most].append(key)
    caps = (Cap(name, most, dict.fromkeys(keys, 1)) for (name, most), keys in groups.items())
    yield from _excesses(caps, evidence)


def locks(evidence: Evidence) -> Findings:
    """No more attempts hold a project's named lock than its capacity."""
    yield from _excesses(share_rules.locks(evidence), evidence)


def quotas(evidence: Evidence) -> Findings:
    """No project passes a quota, none suffers from another's, and stored bytes are counted once."""
    yield from _excesses(share_rules.quotas(evidence), evidence)
    yield from map(Finding, share_rules.overfull_queues(evidence))
    yield from map(Finding, share_rules.miscounted_bytes(evidence))


def placement(evidence: Evidence) -> Findings:
    """What executes on a node fits the CPUs and the memory that it offers."""
    yield from _excesses(share_rules.nodes(evidence), evidence)


def _excesses(caps: Iterable[Cap], evidence: Evidence) -> Findings:
    for name, most, takes in caps:
        moments = {key: evidence.executions[key].moments for key in takes}
        for newcomer in takes:
            at = moments[newcomer][0]
            beside = [key for key in takes if moments[key][0] <= at <= moments[key][-1]]
            if sum(takes[key] for key in beside) > most:
                guarded = sum(takes[key] for key in beside if not _is_unguarded(evidence, key, at))
                excuse = "limit exceeded: runner frozen" if guarded <= most else ""
                yield Finding(f"{name} allows {most}, but {beside} ran at {clock(at)}", excuse)


def _is_unguarded(evidence: Evidence, key: Key, since: float) -> bool:
    """Whether a crashed attempt's runner was frozen from then to its last sign of life."""
    execution, attempt = evidence.executions[key], evidence.attempts.get(key)
    spells = evidence.spells_of(Harm.RUNNER_FROZEN, execution.node)
    reached = since
    for spell in sorted(spells, key=lambda spell: spell.start):
        if spell.start <= reached <= spell.end + REACTION:
            reached = spell.end + REACTION
    is_covered = reached > since and reached >= execution.moments[-1]
    return is_covered and attempt is not None and attempt.state == "crashed"


def starts(evidence: Evidence) -> Findings:
    """An attempt starts at most once, as the database recorded it, and only if it is allowed."""
    for key, execution in evidence.executions.items():
        attempt = evidence.attempts.get(key)
        if execution.starts > 1:
            yield Finding(f"attempt {key} started {execution.starts} times")
        if not attempt or (attempt.node, attempt.fence) != (execution.node, execution.fence):
            yield Finding(f"attempt {key} executed on {execution.node}, which is not recorded")
    for run_id, number in evidence.attempts:
        run, earlier = evidence.runs[run_id], evidence.attempts.get((run_id, number - 1))
        if number > evidence.tasks[run.task]["retries"] + 1 or run.state in ("skipped", "missed"):
            yield Finding(f"run {run_id} should have had no attempt {number}")
        elif number > 1 and not (earlier and earlier.state in ("failed", "crashed")):
            yield Finding(f"run {run_id} was retried though attempt {number - 1} had not failed")


def strays(evidence: Evidence) -> Findings:
    """No process of an attempt executes once the database says that it has ended."""
    for key, execution in evidence.executions.items():
        ended = evidence.seen_ended.get(key)
        if ended and (late := [at for at in execution.moments if at > ended.at]):
            text = f"attempt {key} on {execution.node} executed {late[-1] - ended.at:.2f} s"
            text += f" after it was {ended.state} at {clock(ended.at)}"
            is_excused = _is_unguarded(evidence, key, late[0])
            yield Finding(text, "executed after its end: runner frozen" if is_excused else "")
    for stray in evidence.strays:
        yield Finding(f"a process of {stray} is left")


def endings(evidence: Evidence) -> Findings:
    """Once the faults are over everything ends, and no retry is forgotten."""
    for run_id, run in evidence.runs.items():
        last_allowed = (run_id, evidence.tasks[run.task]["retries"] + 1)
        if run.state in UNFINISHED:
            yield Finding(f"run {run_id} of {run.task} is still {run.state}")
        elif evidence.has_children(run) or evidence.is_approval(run):
            continue
        elif run.state in ("failed", "crashed") and last_allowed not in evidence.attempts:
            yield Finding(f"run {run_id} is {run.state} with retries left")
    for key, attempt in evidence.attempts.items():
        if attempt.state in UNFINISHED:
            yield Finding(f"attempt {key} is still {attempt.state}")
    for run_id in evidence.in_line:
        yield Finding(f"run {run_id} is still in the queue")


def requests(evidence: Evidence) -> Findings:
    """Each acknowledged request made one run, and each acknowledged stop or pause was obeyed."""
    unplanned = {
        key: run.task
        for key, run in evidence.runs.items()
        if run.planned_at is None and not run.parent and run.event is None
    }
    for run_id, task in evidence.requested.items() - unplanned.items():
        yield Finding(f"run {run_id} of {task} was acknowledged, and is lost")
    for run_id, task in unplanned.items() - evidence.requested.items():
        yield Finding(f"run {run_id} of {task} answers no request")
    for run_id, stop in evidence.stops.items():
        # Only runs that never end by themselves, and that have retries to spare, are stopped.
        if (run := evidence.runs.get(run_id)) and run.state != "stopped":
            yield Finding(f"run {run_id} was stopped, and is {run.state}")
        if (run_id, len(stop.answer["attempts"]) + 1) in evidence.attempts:
            yield Finding(f"run {run_id} made an attempt after it was stopped")
    for key, since in evidence.seen_paused.items():
        until = evidence.unpaused_at.get(evidence.root_of(key[0]), float("inf"))
        moments = evidence.executions[key].moments if key in evidence.executions else []
        if any(since + FREEZE_SECONDS < at < until for at in moments):
            yield Finding(f"attempt {key} executed while it was paused")


def results(evidence: Evidence) -> Findings:
    """The database has each exit code that a task gave and no other, and takes nothing back."""
    for key, attempt in evidence.attempts.items():
        yield from _result_of(key, attempt, evidence)
    for key, ended in evidence.seen_ended.items():
        if key not in evidence.attempts or evidence.attempts[key].state != ended.state:
            yield Finding(f"attempt {key} was {ended.state}, and is so no longer")
    last_attempts = {run_id: attempt for (run_id, _), attempt in sorted(evidence.attempts.items())}
    for run_id, run in evidence.runs.items():
        if evidence.has_children(run) or evidence.is_approval(run):
            continue
        last = last_attempts.get(run_id)
        told = (last.state, last.late_result.partition(":")[0]) if last else ()
        if run.state in ("succeeded", "failed", "crashed") and run.state not in told:
            yield Finding(f"run {run_id} is {run.state}, and its last attempt is not")
        elif last and last.state == "succeeded" and run.state != "succeeded":
            yield Finding(f"run {run_id} is {run.state}, though its last attempt succeeded")


def _result_of(key: Key, attempt: Attempt, evidence: Evidence) -> Findings:
    execution = evidence.executions.get(key)
    given = execution.exit_code if execution else None
    if attempt.state == "succeeded" and given != 0:
        yield Finding(f"attempt {key} succeeded, but its task gave {given}")
    elif attempt.state == "failed" and attempt.cause != "timeout" and not given:
        text = f"attempt {key} failed ({attempt.reason}), but its task gave {given}"
        is_full = NO_SPACE in attempt.reason and _met_a_full_disk(evidence, key)
        yield Finding(text, "failed: disk full for its files, and it says so" if is_full else "")
    elif attempt.exit_code is not None and attempt.exit_code != given:
        yield Finding(f"attempt {key} has exit code {attempt.exit_code}, but gave {given}")
    elif execution and execution.exited_at and attempt.exit_code is None:
        text = f"attempt {key} on {attempt.node} exited with {given}, which is lost"
        if not attempt.is_reported:
            is_lost = _died_with_runner(evidence, attempt, execution.exited_at)
            yield Finding(text, "result lost: runner killed before it saw it" if is_lost else "")
        elif attempt.state != "stopped":  # A signal may come between its last note and its exit.
            yield Finding(text)


def _met_a_full_disk(evidence: Evidence, key: Key) -> bool:
    since = evidence.seen_claimed.get(key, math.inf) - REACTION
    until = evidence.seen_ended[key].at if key in evidence.seen_ended else math.inf
    spells = evidence.spells_of(Harm.DISK_FULL, evidence.attempts[key].node)
    return any(since <= spell.end and spell.start <= until for spell in spells)


def _died_with_runner(evidence: Evidence, attempt: Attempt, at: float) -> bool:
    """Whether what happened at that time was still only with the runner when that was killed."""
    if attempt.state != "crashed" or attempt.is_reported:
        return False
    full = evidence.spells_of(Harm.DISK_FULL, attempt.node)
    # What a full journal cannot take waits in the runner's memory.
    held_until = max([at, *(spell.end for spell in full if spell.start - REACTION <= at)])
    kills = evidence.spells_of(Harm.RUNNER_KILLED, attempt.node)
    return any(kill.start - REACTION <= held_until and at <= kill.end + REACTION for kill in kills)


def output(evidence: Evidence) -> Findings:
    """A log is complete, and is byte for byte what its attempt printed."""
    for key, attempt in evidence.attempts.items():
        numbers = [chunk.seq for chunk in attempt.chunks]
        if attempt.log_chunks is None or numbers != list(range(1, attempt.log_chunks + 1)):
            yield Finding(f"attempt {key} has {len(numbers)} of {attempt.log_chunks} log chunks")
        elif execution := evidence.executions.get(key):
            yield from _log_of(key, attempt, execution, evidence)
        elif numbers:
            yield Finding(f"attempt {key} has a log, but never executed")


def _log_of(key: Key, attempt: Attempt, execution: Execution, evidence: Evidence) -> Findings:
    noted = execution.printed[-1][1] if execution.printed else 0
    # It prints before it notes, so the log may be one batch ahead.
    lines = [probe.line(*key, n).encode() for n in range(noted + probe.MOST_LINES_A_TICK)]
    printed, position = b"".join(lines), 0
    disk_was_full = any(
        spell.start - REACTION <= execution.moments[-1] and execution.moments[0] <= spell.end
        for spell in evidence.spells_of(Harm.DISK_FULL, attempt.node)
    )
    for chunk in attempt.chunks:
        if chunk.stream == "system" and (gap := MISSING_OUTPUT.search(chunk.text)):
            position += int(gap[1].replace(",", ""))
            excuse = "output lost: disk full, and the log says so" if disk_was_full else ""
            yield Finding(f"attempt {key} lacks {gap[1]} bytes of output", excuse)
        elif chunk.stream == "system" and (gap := LEFT_OUT.search(chunk.text)):
            position += int(
                gap[1].replace(",", "")
            )  # The rule on quotas asks whether it had to be.
        elif printed.startswith(chunk.text.encode(), position):
            position += len(chunk.text.encode())
        else:
            yield Finding(f"attempt {key} did not print chunk {chunk.seq}: {chunk.text[:80]!r}")
            return
    if (kept := printed.count(b"\n", 0, position)) < noted:
        lost_from = next(at for at, count in execution.printed if count > kept)
        is_lost = _died_with_runner(evidence, attempt, lost_from)
        text = f"attempt {key} on {attempt.node} has {kept} of its {noted} lines"
        excuse = "output lost: runner killed, and the log is a clean prefix" if is_lost else ""
        yield Finding(f"{text}, up to {clock(lost_from)}", excuse)


def workflows(evidence: Evidence) -> Findings:
    """Each step has one run, which goes after those before it, and only if they let it."""
    yield from map(Finding, workflow_rules.violations(evidence))


def approvals(evidence: Evidence) -> Findings:
    """Of two decisions at once, one wins, the other is told, and the outcome is the winner's."""
    yield from map(Finding, workflow_rules.wrong_approvals(evidence))


def windows(evidence: Evidence) -> Findings:
    """A fan-out runs each item once, a rolling broadcast its nodes in order, and few at a time."""
    yield from _excesses(window_rules.widths(evidence), evidence)
    yield from map(Finding, window_rules.violations(evidence))


def files(evidence: Evidence) -> Findings:
    """A run has one whole version of its code, and the very artifacts of the steps before it."""
    yield from map(Finding, file_rules.wrong_versions(evidence))
    yield from map(Finding, file_rules.wrong_inputs(evidence))


def uploads(evidence: Evidence) -> Findings:
    """Every version of a script or a bundle is whole, and none that was acknowledged is lost."""
    yield from map(Finding, file_rules.wrong_uploads(evidence))


def upgrade(evidence: Evidence) -> Findings:
    """Running tasks go on through an upgrade, unless their trigger is PID 1."""
    if not evidence.upgrade:
        return
    start, end, run_id = evidence.upgrade
    execution = evidence.executions.get((run_id, 1))
    if not (execution and execution.moments[-1] > end and evidence.has_succeeded(run_id)):
        yield Finding(f"run {run_id} did not outlast the upgrade")
    for key, ended in evidence.seen_ended.items():
        attempt = evidence.attempts.get(key)
        is_exposed = not attempt or attempt.node == plan.PID_ONE
        if ended.state == "crashed" and start <= ended.at <= end and not is_exposed:
            yield Finding(f"attempt {key} crashed at {clock(ended.at)}, during the upgrade")


def events(evidence: Evidence) -> Findings:
    """Each event has exactly one record, and its task is given that event."""
    yield from map(Finding, event_rules.violations(evidence))


def patience(evidence: Evidence) -> Findings:
    """No short fault costs an agent an attempt, and nor does any time without a gateway."""
    yield from map(Finding, agent_rules.needless_crashes(evidence))


def reasons(evidence: Evidence) -> Findings:
    """A run that waits says why."""
    for run_id in sorted(evidence.unexplained):
        yield Finding(f"run {run_id} waited, and did not say why")


def composure(evidence: Evidence) -> Findings:
    """No role dies by itself or logs a traceback, and the API's only error is a passing 503."""
    yield from map(Finding, evidence.mishaps)
    yield from map(Finding, api_rules.long_refusals(evidence))
    for name, log in evidence.logs.items():
        if tracebacks := log.count("Traceback"):
            yield Finding(f"the log of {name} has {tracebacks} tracebacks")


RULES: dict[str, Callable[[Evidence], Findings]] = {
    "due times": due_times,
    "limits": limits,
    "locks": locks,
    "quotas": quotas,
    "placement": placement,
    "starts": starts,
    "strays": strays,
    "endings": endings,
    "requests": requests,
    "results": results,
    "output": output,
    "workflows": workflows,
    "approvals": approvals,
    "windows": windows,
    "files": files,
    "uploads": uploads,
    "upgrade": upgrade,
    "events": events,
    "patience": patience,
    "reasons": reasons,
    "composure": composure,
}


class Verdict(NamedTuple):
    violations: list[tuple[str, str]]  # The rule, and what was found.
    exemptions: Counter[str]


def judge(evidence: Evidence) -> Verdict:
    found = [(name, finding) for name, rule in RULES.items() for finding in rule(evidence)]
    return Verdict(
        [(name, finding.text) for name, finding in found if not finding.excuse],
        Counter(finding.excuse for _, finding in found if finding.excuse),
    )
