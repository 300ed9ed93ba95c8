"""What happened to a run, in order: its request, its attempts and its signals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from tickwork.core.models import Attempt, Run, RunState, Signal, SignalKind
from tickwork.core.runs import signals
from webui.templatetags.console import STATE_ICONS

SIGNAL_LOOKS = {
    SignalKind.PAUSED: ("pause", RunState.PAUSED),
    SignalKind.RESUMED: ("play", RunState.RUNNING),
    SignalKind.STOPPED: ("square", RunState.STOPPED),
    SignalKind.WITHDRAWN: ("undo-2", RunState.STOPPED),
    SignalKind.REPLACED: ("replace", RunState.STOPPED),
    SignalKind.TIMED_OUT: ("timer-off", RunState.FAILED),
}


@dataclass(frozen=True)
class Entry:
    at: datetime
    icon: str
    tone: str
    text: str
    begins: Attempt | None = None
    ends: Attempt | None = None


def entries(run: Run, attempts: Sequence[Attempt]) -> list[Entry]:
    sent = signals.sent_to([run])[run.pk]
    found = [entry for attempt in attempts for entry in _of_attempt(attempt)]
    found += [_of_signal(run, signal) for signal in sent]
    # A signal that ends a run, like the last attempt's end, has told of the run's end already.
    told = {entry.at for entry in found}
    if run.finished_at and run.finished_at not in told:
        text = f"{run.state}: {run.reason}" if run.reason else run.state
        found.append(Entry(run.finished_at, STATE_ICONS[run.state], run.state, text))
    return [_origin(run), *sorted(found, key=lambda entry: entry.at)]


def _origin(run: Run) -> Entry:
    if run.requested_at:
        is_event = run.event and not run.rerun_of_id
        text = f"Its {run.event} event came" if is_event else f"Asked for by {run.requested_by}"
        return Entry(run.requested_at, "user", RunState.QUEUED, text)
    return Entry(run.due_at, "calendar-clock", RunState.QUEUED, "Due by its schedule")


def _of_attempt(attempt: Attempt) -> Iterator[Entry]:
    name, state = f"Attempt {attempt.number}", attempt.state
    place = f" on {attempt.node.name}" if attempt.node else ""
    yield Entry(attempt.started_at, "play", RunState.RUNNING, f"{name} started{place}", attempt)
    if attempt.finished_at:
        outcome = (
            attempt.reason if attempt.reason.startswith(state) else f"{state}: {attempt.reason}"
        )
        yield Entry(
            attempt.finished_at, STATE_ICONS[state], state, f"{name} {outcome}", ends=attempt
        )


def _of_signal(run: Run, signal: Signal) -> Entry:
    kind = SignalKind(signal.kind)
    text = kind.label.lower() + (f" by {signal.sent_by}" if signal.sent_by else "")
    if signal.reason:
        text = signal.reason if signal.reason.startswith(text) else f"{text}: {signal.reason}"
    if signal.run_id != run.pk:
        text += f", as part of run #{signal.run_id}"
    return Entry(signal.sent_at, *SIGNAL_LOOKS[kind], text)
