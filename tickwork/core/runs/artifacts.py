"""Whose artifacts a run gets, in `$TICKWORK_INPUTS`."""

from tickwork.common.errors import Unstartable
from tickwork.core.models import Run
from tickwork.core.runs.workflows import upstreams
from tickwork.core.store import artifacts

MOST_INPUTS = 20_000


def inputs_of(run: Run) -> list[artifacts.File]:
    """Each is named by its path in that folder. May raise `Unstartable`."""
    if not (sources := _sources(run)):
        return []
    listing = artifacts.in_folders(sources)
    if listing.expired:
        raise Unstartable(
            f"the artifacts of {min(listing.expired).removesuffix('/')} have expired. "
            "Run that again too"
        )
    if len(listing.files) > MOST_INPUTS:
        raise Unstartable(f"the runs before it left more than {MOST_INPUTS:,} artifacts")
    return listing.files


def _sources(run: Run) -> dict[str, int]:
    """The runs that may have left some, by folder. A step's own hide its workflow's."""
    sources = {}
    for member in run.lineage:
        for before in upstreams.before(member):
            folder = before.step if member.parent_id else str(before.run_id)
            sources[folder] = before.run_id if before.may_have_artifacts else 0
    return {folder: run_id for folder, run_id in sources.items() if run_id}
