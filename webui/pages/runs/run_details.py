"""The parts of a run's page that tell what it executed, and what changed since it last worked."""

import shlex
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from django.urls import reverse
from django.utils.text import Truncator

from tickwork.core.definitions import version_text
from tickwork.core.models import Cause, Run
from tickwork.core.reports import changes, commits, comparisons
from tickwork.core.reports.executions import Execution, Launch
from tickwork.core.reports.history import RunReport
from tickwork.spec import conditions, params
from tickwork.spec.kinds import RunKind
from webui.pages.widgets.summaries import list_of, routine_of

ENTRIES_SHOWN = 100
LONGEST_TEXT = 30_000  # The page is fetched every few seconds.


def execution_of(work: RunReport) -> dict[str, Any]:
    execution = Execution(work.run, work.attempts)
    spec = execution.spec
    inputs = execution.inputs if work.attempts else []
    return {
        "heading": _heading(work),
        "execution": execution,
        "apply": commits.apply_of(execution),
        "text": Truncator(_text(execution)).chars(LONGEST_TEXT),
        "condition": work.run.condition and conditions.describe(work.run.condition),
        "fields": Truncator(version_text.outline(execution.routine or {})).chars(LONGEST_TEXT),
        "args": Truncator(shlex.join(spec.args)).chars(LONGEST_TEXT),
        "params": [(name, params.as_text(value)) for name, value in execution.params.items()],
        "inputs": inputs and inputs[:ENTRIES_SHOWN],
        "more_inputs": len((inputs or [])[ENTRIES_SHOWN:]),
        "last": execution.launches[-1] if work.attempts else None,
        "series": _series(execution.launches)[-ENTRIES_SHOWN:],
    }


def _text(execution: Execution) -> str:
    if execution.run.is_approval:
        return "An approval"
    if execution.run.kind is not RunKind.FAN_OUT:
        return routine_of(execution.spec)
    step = execution.spec.fan_out
    what = f"The task {step.task}" if step.task else f"The step {step.name}"
    bound = f", {step.max_parallel:,} at a time" if step.max_parallel else ""
    return f"{what}, for {list_of(step)}{bound}"


def _heading(work: RunReport) -> str:
    if work.run.definition.spec.ping:
        return "What is watched"
    if work.run.is_approval:
        return "The step"
    if not work.attempts:
        return "What it would have run" if work.run.is_finished else "What it will run"
    has_started = any(attempt.cause != Cause.START_ERROR for attempt in work.attempts)
    return "What ran" if has_started else "What it tried to run"


def _series(launches: Sequence[Launch]) -> list[list[Launch]]:
    """The attempts, with those together that follow each other and were alike."""
    alike = groupby(
        launches,
        lambda e: (e.attempt.node_id, e.attempt.image_digest, e.script_version, e.user, e.folder),
    )
    return [list(series) for _, series in alike]


def changes_of(run: Run) -> dict[str, Any] | None:
    if not (found := changes.since_last_success(run)):
        return None
    links = map(_link, found.items)
    rows = zip(found.items, links, comparisons.of_changes(found.items), strict=True)
    return {"found": found, "rows": list(rows)}


def _link(change: changes.Change) -> str:
    """To the page that compares its two versions."""
    if change.definitions:
        route = "task_version"
    elif change.scripts and not any(version.deleted_at for version in change.scripts):
        route = "script_version"
    elif change.bundles and not any(v.is_deleted or v.bundle.deleted_at for v in change.bundles):
        route = "bundle_version"
    else:
        return ""
    return f"{reverse(route, args=[change.name, change.after])}?from={change.before}"
