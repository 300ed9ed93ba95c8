"""Stopping or rerunning many runs. Each is dealt with alone: one refusal holds up no other."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.digests import digest
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.models import Project, Run, Wanted
from tickwork.core.runs import control
from tickwork.core.runs.workflows import cleanup
from tickwork.core.submitting import idempotency, requests
from tickwork.spec.kinds import RunKind
from tickwork.spec.values import RunId

MAX_RUNS = 200

Action = Literal["stop", "rerun"]


class Selection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    ids: list[RunId] = Field(min_length=1, max_length=MAX_RUNS)


class Reruns(Selection, requests.Rerun):
    pass


@dataclass(frozen=True)
class Outcome:
    run: Run
    refusal: str = ""
    rerun: Run | None = None
    is_new: bool = False  # Whether it was this request that queued `rerun`.


def preview(project: Project, action: Action, chosen: Selection) -> list[Outcome]:
    why_not = _why_not_stop if action == "stop" else requests.why_not_rerun
    return [Outcome(run, why_not(run)) for run in _find(project, chosen)]


def stop(project: Project, chosen: Selection, *, by: str, now: datetime) -> list[Outcome]:
    def stop_one(run: Run) -> Outcome:
        control.stop(run.pk, by=by, now=now)
        return Outcome(run)

    # The newest first, or a queued run could start in the room that an older one leaves.
    return _each(_find(project, chosen)[::-1], stop_one)[::-1]


def stop_once(run_id: int, *, by: str, now: datetime, key: str | None) -> None:
    """Stop one run. A repeat under the same key is no second stop, and so spares a clean-up."""
    run = control.find(run_id)

    def stop_it() -> list[Run]:
        control.stop(run_id, by=by, now=now)
        return [run]

    idempotency.once(run.project, key, ["stop", run_id], stop_it, now)


def rerun(
    project: Project, chosen: Reruns, *, by: str, now: datetime, key: str | None = None
) -> list[Outcome]:
    """Under one key each run is rerun once, so a request that was cut short can be repeated."""
    how = requests.Rerun(keep_succeeded=chosen.keep_succeeded)
    # As a digest, the longest key still leaves room for an id.
    stem = digest(key) if key else None

    def rerun_one(run: Run) -> Outcome:
        own_key = f"{stem}/{run.pk}" if stem else None
        again, is_new = requests.rerun(run.pk, how, by=by, now=now, key=own_key)
        return Outcome(run, rerun=again, is_new=is_new)

    return _each(_find(project, chosen), rerun_one)


def _find(project: Project, chosen: Selection) -> list[Run]:
    runs = Run.objects.for_display().filter(project=project).in_bulk(chosen.ids)
    if unknown := set(chosen.ids) - runs.keys():
        raise Invalid({"ids": f"There is no run {min(unknown)}."})
    return [runs[pk] for pk in sorted(runs)]


def _each(runs: list[Run], act: Callable[[Run], Outcome]) -> list[Outcome]:
    outcomes = []
    for run in runs:
        try:
            outcomes.append(act(run))
        except (Conflict, Invalid, NotFound) as refusal:
            outcomes.append(Outcome(run, str(refusal)))
    return outcomes


def _why_not_stop(run: Run) -> str:
    if run.is_finished:
        return f"Run {run.pk} has already ended."
    if run.kind is RunKind.WATCHED and not run.parent_id:
        return f"Run {run.pk} executes elsewhere."
    is_settled = run.wanted == Wanted.STOPPED and not cleanup.is_under_way(run)
    return f"Run {run.pk} is being stopped." if is_settled else ""
