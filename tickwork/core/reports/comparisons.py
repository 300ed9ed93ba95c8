"""Two versions of a task, a script or a file, compared for the pages and the API."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tickwork.bundles.differences import Difference, text_of
from tickwork.common import diffs
from tickwork.core.definitions import script_text, trees, version_text
from tickwork.core.definitions.script_text import NotText
from tickwork.core.models import Definition, ScriptVersion
from tickwork.core.reports.changes import Change

MOST_DIFFS = 5  # A workflow may have hundreds of scripts, and a run is read again and again.


class Comparison(NamedTuple):
    """What `scripts/comparison.html` shows."""

    diff: diffs.Diff | None = None
    no_diff: str = ""  # Why there is none.


def of_definitions(old: Definition, new: Definition) -> diffs.Diff:
    return diffs.compare(version_text.text_of(old), version_text.text_of(new))


def of_scripts(old: ScriptVersion | None, new: ScriptVersion) -> Comparison:
    for version in (old, new):
        if version and version.deleted_at:
            return Comparison(no_diff=f"Version {version.number} has been deleted.")
    if old and old.blob_id == new.blob_id:
        return Comparison(no_diff="The two versions are the same file.")
    try:
        before, after = script_text.read(old).text if old else "", script_text.read(new).text
    except NotText as why:
        return Comparison(no_diff=f"There are no lines to compare. {why}")
    if not (diff := diffs.compare(before, after)).lines:
        return Comparison(no_diff="Only line endings or the byte-order mark differ.")
    return Comparison(diff)


def of_bundle_file(file: Difference, old: trees.Reader | None, new: trees.Reader) -> Comparison:
    """Of one that is added or removed, the name says enough."""
    if not (old and file.old and file.new and file.has_lines):
        return Comparison()
    before, after = text_of(old.read(file.old)), text_of(new.read(file.new))
    if before is None or after is None:
        return Comparison(no_diff="This is a binary file.")
    if not (diff := diffs.compare(before, after)).lines:
        return Comparison(no_diff="Only line endings or the encoding differ.")
    return Comparison(diff)


def of_changes(changes: Sequence[Change]) -> Iterator[Comparison]:
    """One for each. Those that have versions come first."""
    for index, change in enumerate(changes):
        if index >= MOST_DIFFS and (change.definitions or change.scripts):
            yield Comparison(no_diff=f"Only the first {MOST_DIFFS} changes are shown line by line.")
        elif change.definitions:
            yield Comparison(of_definitions(*change.definitions))
        else:
            yield of_scripts(*change.scripts) if change.scripts else Comparison()
