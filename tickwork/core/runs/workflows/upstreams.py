"""The runs that a run came `after`, as its inputs and its reruns need them.

When one of those expires, its edge goes, and the run keeps a copy in `expired_upstreams`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from tickwork.common.errors import Conflict
from tickwork.core.db.database import batches
from tickwork.core.models import UNFINISHED, Edge, Run, RunState
from tickwork.core.runs.inputs import MAX_INPUT_BYTES, size_of
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import bulk, locking
from tickwork.core.sql import rows as row_sql
from tickwork.core.store import artifacts

# A copy's state, in place of `succeeded`: no rerun could be given all of its inputs.
HAD_ARTIFACTS = "had_artifacts"


class Copy(NamedTuple):
    run_id: int
    state: str
    step: str
    outputs: Mapping[str, str]


def _copies(run: Run) -> list[Copy]:
    return [Copy(*each) for each in run.expired_upstreams or []]


def before(run: Run) -> list[attempt_sql.Before]:
    """Read once for each instance, as a start needs both their outputs and their artifacts."""
    if run.upstream and "_before" not in vars(run):
        vars(run)["_before"] = attempt_sql.runs_before(run.pk)
    return list(vars(run).get("_before", ()))


def outputs(run: Run) -> list[tuple[str, Mapping[str, str]]]:
    """The step's name and the outputs of each run before this one."""
    copied = [(copy.step, copy.outputs) for copy in _copies(run)]
    return [*copied, *((each.step, each.outputs) for each in before(run) if each.outputs)]


def are_forgotten(run: Run) -> bool:
    """Whether the runs before it expired before copies were kept."""
    has_no_copies = bool(run.upstream) and run.expired_upstreams is None
    return has_no_copies and not Edge.objects.filter(run=run).exists()


def keep_copies(edges: Iterable[tuple[int, int]]) -> None:
    """Each edge is a run that stays, and a locked one before it that is about to be removed."""
    expiring = defaultdict(list)
    for run_id, upstream_id in edges:
        expiring[run_id].append(upstream_id)
    for run_ids in batches(sorted(expiring)):
        locking.lock_rows(run_ids)
        runs = list(row_sql.load(Run, run_ids).values())
        for run in runs:
            run.expired_upstreams = _with_more(_copies(run), expiring[run.pk])
        bulk.update(runs, ["expired_upstreams"])


def _with_more(copies: list[Copy], run_ids: Collection[int]) -> list[Copy]:
    size = size_of((copy.step, copy.outputs) for copy in copies)
    rows = Run.objects.filter(pk__in=run_ids).values_list("pk", "state", "step", "outputs")
    emptied = artifacts.in_folders({str(pk): pk for pk in run_ids}).expired
    had_artifacts = {int(folder.partition("/")[0]) for folder in emptied}
    for copy in map(Copy._make, rows):
        if copy.state == RunState.SUCCEEDED and copy.run_id in had_artifacts:
            copies.append(copy._replace(state=HAD_ARTIFACTS))
            continue
        # Past the limit nothing starts, so more outputs would only make the row larger.
        if copy.state != RunState.SUCCEEDED or (copy.outputs and size <= MAX_INPUT_BYTES):
            copies.append(copy if copy.state == RunState.SUCCEEDED else copy._replace(outputs={}))
            size += size_of([(copy.step, copies[-1].outputs)])
    return copies


def for_rerun(run: Run) -> tuple[list[int], list[Copy]]:
    """The runs that its rerun comes after, and the copies of the others. May raise `Conflict`."""
    if not (run.upstream or run.expired_upstreams):
        return [], []
    states = dict(Edge.objects.filter(run=run).values_list("upstream", "upstream__state"))
    run.refresh_from_db(fields=["expired_upstreams"])  # Second, so that an expiry hides nothing.
    refusal = f"Run {run.pk} cannot be repeated with its inputs"
    if not states and run.expired_upstreams is None:  # They expired before copies were kept.
        raise Conflict(f"{refusal}: the runs that it came after have expired.")
    copies = _copies(run)
    for pk, state in sorted((states | {copy.run_id: copy.state for copy in copies}).items()):
        if state == HAD_ARTIFACTS:
            raise Conflict(f"{refusal}: the artifacts of run {pk} have expired.")
        if state not in (RunState.SUCCEEDED, *UNFINISHED):
            raise Conflict(
                f"{refusal}: it comes after run {pk}, which did not succeed. "
                "Rerun that one, and ask for a new run after it."
            )
    return sorted(states.keys() - {copy.run_id for copy in copies}), copies
