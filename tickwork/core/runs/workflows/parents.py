"""The run of a workflow, a fan-out or a broadcast, whose state follows its children's."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from tickwork.common.words import count_of, shortened
from tickwork.core.db.database import IDS_AT_ONCE, batches
from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, Cause, Run, RunState, Wanted
from tickwork.core.runs import closing
from tickwork.core.runs.changes import Changes
from tickwork.core.runs.outcomes import Ending, Result
from tickwork.core.runs.workflows import output_files
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import events as event_sql
from tickwork.core.sql import limits, locking
from tickwork.spec.kinds import RunKind

_BAD_STATES = (RunState.FAILED, RunState.CRASHED, RunState.STOPPED)
NAMES_SHOWN = 5
LONGEST_ITEM_SHOWN = 40


class _Child(NamedTuple):
    name: str
    state: str
    cause: str = ""
    when: str = ""


def ids_of(runs: Iterable[Run]) -> set[int]:
    return {run.parent_id for run in runs if run.parent_id}


def close_finished(
    parent_ids: Collection[int], now: datetime, locked: Collection[int] = ()
) -> Changes:
    """Close, in memory, the attempts of those parents whose children have all ended."""
    # Only with the parent locked can the last of two children see that the other has ended.
    locking.lock_rows(set(parent_ids).difference(locked))
    progress = attempt_sql.progress_of_parents(parent_ids)
    done = [pk for pk, goes_on, _ in progress if not goes_on]
    show_pauses([pk for pk, goes_on, wanted in progress if goes_on and wanted == Wanted.PAUSED])
    if not done:
        return Changes()
    rows = Attempt.objects.open().filter(run__in=done).select_related("run__definition")
    attempts = list(rows.annotate(has_listeners=event_sql.has_listeners("run__task")))
    changes = Changes(limits=limits.lock(attempt.run.limit_id for attempt in attempts))
    for attempt in attempts:
        attempt.run.may_have_listeners = vars(attempt)["has_listeners"]
        _close(attempt, changes, now)
    return changes


def _close(attempt: Attempt, changes: Changes, now: datetime) -> None:
    run: Run = attempt.run
    outputs: dict[str, str] = {}
    if run.kind is RunKind.FAN_OUT:
        items = output_files.items_of(run.pk)
        outputs = output_files.gather(attempt, items)
        last = [_Child(shortened(each.item, LONGEST_ITEM_SHOWN), each.state) for each in items]
    else:
        # A retry adds new runs for the steps that it repeats, and the last of each counts.
        rows = run.children.order_by("pk").values_list("step", "state", "cause", "when")
        last = list({row[0]: _Child(*row) for row in rows}.values())
    noun = run.kind.child_noun
    bad = [child for child in last if child.state in _BAD_STATES]
    ending: Ending
    if not last:
        ending, words = "children_succeeded", "its list is empty"
    elif not bad:
        good = sum(child.state == RunState.SUCCEEDED for child in last)
        ending, words = "children_succeeded", f"{count_of(good, noun)} succeeded"
    elif attempt.cause == Cause.TIMEOUT:  # First, or a stop during its clean-up would hide this.
        ending, words = "timeout", ""
    elif run.wanted == Wanted.STOPPED:
        ending, words = "stopped", ""
    else:
        ending, words = "children_failed", _did_not_succeed(bad, noun)
        if untouched := sum(child.cause == Cause.MAX_FAILURES for child in last):
            words += f"; {count_of(untouched, noun)} left untouched"
    result = Result(
        token=attempt.token, ending=ending, finished_at=now, error=words, outputs=outputs
    )
    is_stopped = run.wanted == Wanted.STOPPED or bool(
        bad and run.definition.spec.retries and _has_part_ended_by_hand(run)
    )
    undone = [] if words else [child for child in bad if child.when == "always"]
    note = _did_not_succeed(undone, "clean-up step") if undone else ""
    closing.close(attempt, result, changes, may_retry=not is_stopped, note=note)


def _has_part_ended_by_hand(run: Run) -> bool:
    """A retry must not repeat what someone has stopped or rejected, at any depth."""
    parent_ids = [run.pk]
    while parent_ids:
        found: list[tuple[int, str]] = []
        for ids in batches(parent_ids, IDS_AT_ONCE):
            bad = Run.objects.filter(parent__in=ids, state__in=_BAD_STATES)
            found += along("runs_of_parent", bad).values_list("pk", "cause")
        if any(cause in (Cause.REQUESTED, Cause.REJECTED) for _, cause in found):
            return True
        parent_ids = [pk for pk, cause in found if cause in (Cause.CHILDREN, Cause.TIMEOUT)]
    return False


def _did_not_succeed(children: Sequence[_Child], noun: str) -> str:
    shown = ", ".join(child.name for child in children[:NAMES_SHOWN])
    shown += ", ..." if len(children) > NAMES_SHOWN else ""
    return f"{count_of(len(children), noun)} did not succeed: {shown}"


def show_pauses(parent_ids: Collection[int]) -> None:
    """A locked parent that is to pause is `paused` once none of its children executes."""
    while parent_ids:
        pausing = Run.objects.filter(
            pk__in=parent_ids, wanted=Wanted.PAUSED, state=RunState.RUNNING
        )
        still = [run for run in pausing if not run.children.filter(state=RunState.RUNNING).exists()]
        if still:
            Run.objects.filter(pk__in=[run.pk for run in still]).update(state=RunState.PAUSED)
            Attempt.objects.open().filter(run__in=still).update(state=RunState.PAUSED)
        locking.lock_rows(parent_ids := ids_of(still))
