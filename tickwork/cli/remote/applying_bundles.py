"""The bundles of an apply: what differs from the server's, and sending that."""

import io
import tempfile
from collections.abc import Sequence
from typing import Any

from tickwork.bundles import differences, patches, rules
from tickwork.bundles.differences import Difference
from tickwork.bundles.files import Files
from tickwork.bundles.manifest import Entry
from tickwork.cli.progress import progress_bar
from tickwork.client import ApiError, Client
from tickwork.client.bundles import UPLOAD_TIMEOUT
from tickwork.common import diffs
from tickwork.common.errors import Invalid
from tickwork.definitions.faults import Fault, Faults
from tickwork.definitions.files import File
from tickwork.spec.definition_file import Change, Outcome

MOST_LISTED = 1000
MOST_COMPARED = 20  # Each costs a request.
REFUSED = (413, 422)
LOST = 410


def send(client: Client, files: Sequence[File], plan: Outcome, *, dry_run: bool) -> None:
    """Upload what the plan misses, and add to it which files change. Raises `Faults`."""
    changes = {each.name: each for each in plan.changes if each.kind == "bundle" and each.after}
    missing = set(plan.missing)
    given = [(file, index, *each) for file in files for index, each in enumerate(file.bundles)]
    for file, index, name, content in sorted(given, key=lambda each: not each[3].files):
        if not (change := changes.pop(name, None)):
            continue
        problem = ""
        if content.files:
            base = _entries_before(client, change)
            _describe(client, change, base, content.files, with_lines=dry_run)
            if content.digest in missing and not dry_run:
                problem = _upload(client, change, base, content.files)
        elif content.digest in missing:
            problem = "The server has no files with this digest. Give `path` instead."
        if problem:
            raise Faults([Fault.at(file.name, file.document, ("bundles", index), problem)])
        missing.discard(content.digest)


def carry_notes(plan: Outcome, outcome: Outcome) -> None:
    """Only the plan knows which files changed."""
    notes = {each.name: each.note for each in plan.changes if each.kind == "bundle" and each.after}
    for change in outcome.changes:
        if change.kind == "bundle" and change.after:
            change.note = notes.get(change.name, "")


def _entries_before(client: Client, change: Change) -> list[Entry]:
    if not change.before:
        return []
    path = client.in_project("bundles", change.name, "files")
    try:
        listed = client.request("GET", path, params={"version": change.before["version"]})["items"]
    except ApiError as refusal:
        if refusal.status == LOST:
            return []  # So all is sent.
        raise
    return [
        Entry(each["path"], each["kind"], each["size"], each["sha256"] or "", each["target"] or "")
        for each in listed
    ]


def _describe(
    client: Client, change: Change, base: Sequence[Entry], files: Files, *, with_lines: bool
) -> None:
    found = differences.between(base, files.entries)
    change.note = differences.summary(found)
    edited = [each for each in found[:MOST_LISTED] if each.action == "changed" and each.has_lines]
    compared = edited[:MOST_COMPARED] if with_lines else []
    listed: list[dict[str, Any]] = [
        {
            "path": each.path,
            "action": each.action,
            "note": each.note,
            "diff": _diff(client, change, each, files) if each in compared else None,
        }
        for each in found[:MOST_LISTED]
    ]
    change.after = (change.after or {}) | {"files": listed}


def _diff(client: Client, change: Change, difference: Difference, files: Files) -> str | None:
    assert change.before
    assert difference.new
    stored = io.BytesIO()
    version = change.before["version"]
    client.download_bundle_file(change.name, difference.path, stored, version=version)
    old, new = map(differences.text_of, ([stored.getvalue()], files.read(difference.new)))
    return None if old is None or new is None else str(diffs.compare(old, new))


def _upload(client: Client, change: Change, base: Sequence[Entry], files: Files) -> str:
    """Return what went wrong, if anything."""
    query = {"base": change.before["digest"] if change.before and base else None}
    try:
        with tempfile.TemporaryFile() as patch, progress_bar(change.name) as report:
            patches.write(files, base, patch)
            client.request(
                "POST",
                client.in_project("bundle-uploads"),
                content=patch,
                params=query,
                repeatable=True,
                on_progress=report,
                timeout=UPLOAD_TIMEOUT,
            )
    except Invalid as refusal:
        return rules.problem_of(refusal)
    except ApiError as refusal:
        if refusal.status in REFUSED:
            return str(refusal)
        raise
    return ""
