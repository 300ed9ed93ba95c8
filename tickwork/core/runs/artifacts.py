"""Whose artifacts a run gets, in `$TICKWORK_INPUTS`."""

from tickwork.common.errors import Unstartable
from tickwork.core.models import Run
from tickwork.core.runs.events import records as events
from tickwork.core.runs.workflows import totals, upstreams
from tickwork.core.sql.attempts import Before
from tickwork.core.store import artifacts

MOST_INPUTS = 20_000


def inputs_of(run: Run) -> list[artifacts.File]:
    """Each is named by its path in that folder. May raise `Unstartable`."""
    if not (sources := _sources(run)):
        return events.body(run)
    listing = artifacts.in_folders(sources)
    found = {file.name.partition("/")[0] for file in listing.files}
    for source in events.sources(run.outermost):  # The run itself may be gone.
        if sources.get(source.folder) == source.run_id and source.folder not in found:
            listing.expired.add(source.folder)
    if listing.expired:
        raise Unstartable(
            f"the artifacts of {min(listing.expired).removesuffix('/')} have expired. "
            "Run that again too"
        )
    if len(listing.files) > MOST_INPUTS:
        raise Unstartable(f"the runs before it left more than {MOST_INPUTS:,} artifacts")
    return listing.files + events.body(run)


def _may_have_artifacts(before: Before) -> bool:
    """Else each item of a second fan-out would search all the items of the first."""
    if before.may_have_artifacts and before.files_of:
        return all(each.may_have_artifacts for each in totals.of([before.files_of]).values())
    return before.may_have_artifacts


def _sources(run: Run) -> dict[str, int]:
    """The runs that may have left some, by folder. A step's own hide its workflow's."""
    of_event = events.sources(run.outermost)
    sources = {source.folder: source.run_id for source in of_event if source.has_artifacts}
    for member in run.lineage:
        for before in upstreams.before(member):
            folder = before.step if member.parent_id else str(before.run_id)
            sources[folder] = before.run_id if _may_have_artifacts(before) else 0
    return {folder: run_id for folder, run_id in sources.items() if run_id}
