"""From what happened to an attempt's process, to its state, cause and reason."""

import signal
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import ByteSize

from tickwork.core.models import Cause, Run, RunState, Wanted
from tickwork.schedules import format_duration

Ending = Literal[
    "exited",
    "signalled",
    "timeout",
    "memory",
    "stopped",
    "start_error",
    "lease_lost",
    "lost",
    "children_succeeded",
    "children_failed",
]

_SHELL_HINTS = {
    126: " (a shell's code for 'cannot execute')",
    127: " (a shell's code for 'not found')",
}


@dataclass(frozen=True, kw_only=True)
class Result:
    """How an attempt ended. `lost` is the one ending that its own node did not see."""

    token: str
    ending: Ending
    finished_at: datetime
    started_at: datetime | None = None
    exit_code: int | None = None
    signal: int | None = None
    error: str = ""
    ended_idle: str = ""
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    memory_limit: int | None = None
    progress: float | None = None
    progress_note: str = ""
    outputs: dict[str, str] = field(default_factory=dict)
    outputs_error: str = ""
    artifacts_error: str = ""
    log_chunks: int | None = None
    user: str = ""
    folder: str = ""
    image_digest: str = ""
    last_notice: str = ""  # For the log, from a node whose journal had no room for it.


class Outcome(NamedTuple):
    state: RunState
    cause: str
    reason: str


def classify(result: Result, run: Run) -> Outcome:
    outcome = _of_ending(result, run)
    if result.artifacts_error:
        why = f"its artifacts could not all be stored: {result.artifacts_error}"
        if outcome.state == RunState.SUCCEEDED:
            outcome = Outcome(RunState.FAILED, Cause.OUTPUT, why)
        else:
            outcome = outcome._replace(reason=f"{outcome.reason}; {why}")
    if not result.ended_idle:
        return outcome
    idle = f"ended what it left idle in the background: {result.ended_idle}"
    return outcome._replace(reason=f"{outcome.reason}; {idle}")


def _of_ending(result: Result, run: Run) -> Outcome:  # noqa: C901
    spec = run.definition.spec
    match result.ending:
        case "exited" if spec.built_in and result.exit_code != 0:
            reason = result.error or _exited(result.exit_code)
            return Outcome(RunState.FAILED, Cause.EXIT_CODE, reason)
        case "exited" if spec.built_in:  # `success_codes`, perhaps a workflow's, are not for it.
            return Outcome(RunState.SUCCEEDED, Cause.EXIT_CODE, _exited(result.exit_code))
        case "exited" if result.exit_code in spec.success_codes and result.outputs_error:
            reason = f"its outputs were refused: {result.outputs_error}"
            return Outcome(RunState.FAILED, Cause.OUTPUT, reason)
        case "exited" if result.exit_code in spec.success_codes:
            return Outcome(RunState.SUCCEEDED, Cause.EXIT_CODE, _exited(result.exit_code))
        case "exited":
            hint = _SHELL_HINTS.get(result.exit_code or 0, "")
            return Outcome(RunState.FAILED, Cause.EXIT_CODE, _exited(result.exit_code) + hint)
        case "signalled":
            return Outcome(RunState.FAILED, Cause.SIGNAL, f"killed by {_name(result.signal or 0)}")
        case "timeout":
            reason = f"timed out after {format_duration(spec.timeout or 0)}"
            return Outcome(RunState.FAILED, Cause.TIMEOUT, reason)
        case "memory":
            use, limit = result.peak_memory or 0, spec.memory or result.memory_limit or 0
            reason = f"ran out of memory: it used {_size(use)}, and its limit is {_size(limit)}"
            if not spec.memory:
                reason += ", its share of the project's quota. Give it `memory` for another"
            return Outcome(RunState.FAILED, Cause.MEMORY, reason)
        case "start_error":
            return Outcome(RunState.FAILED, Cause.START_ERROR, f"could not start: {result.error}")
        case "stopped" if run.wanted == Wanted.STOPPED:
            return Outcome(RunState.STOPPED, run.cause, run.reason)
        case "stopped":
            return Outcome(RunState.CRASHED, Cause.SHUTDOWN, "cut short as its node was shut down")
        case "lease_lost":
            return Outcome(RunState.CRASHED, Cause.NODE_LOST, "killed as its node lost its lease")
        case "children_succeeded":
            return Outcome(RunState.SUCCEEDED, Cause.CHILDREN, result.error)
        case "children_failed":
            return Outcome(RunState.FAILED, Cause.CHILDREN, result.error)
        case "lost":
            return Outcome(RunState.CRASHED, Cause.NODE_LOST, result.error)


def _exited(code: int | None) -> str:
    return f"exited with code {code}"


def _size(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ").replace(".0 ", " ")


def _name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
