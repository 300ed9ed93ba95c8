"""Sending files of definitions to the server."""

from collections.abc import Sequence
from typing import Any

from tickwork.cli.progress import progress_bar
from tickwork.cli.remote import applying_bundles
from tickwork.client import ApiError, Client
from tickwork.definitions.commits import Commit
from tickwork.definitions.contents import Content
from tickwork.definitions.faults import Fault, Faults
from tickwork.definitions.files import File, locate
from tickwork.spec.definition_file import Outcome

REFUSED = (413, 422)


def contents_of(files: Sequence[File]) -> dict[str, Content]:
    """By checksum. An entry that has the bytes wins over one that only names them."""
    every = (content for file in files for _, content in file.scripts)
    return {content.sha256: content for content in sorted(every, key=lambda each: each.size)}


def send(
    client: Client,
    files: Sequence[File],
    *,
    dry_run: bool,
    prune: bool,
    adopt: bool,
    commit: Commit,
) -> Outcome:
    """Raises `Faults` for what the server finds wrong with the files."""
    body = {"files": [file.as_sent() for file in files], "prune": prune, "adopt": adopt}
    plan = None
    if dry_run or any(file.scripts or file.bundles for file in files):
        # So that only what the server lacks is uploaded, and nothing for files that are refused.
        plan = _post(client, files, body, "apply", "preview")
        _upload(client, files, set(plan.missing), dry_run=dry_run)
        applying_bundles.send(client, files, plan, dry_run=dry_run)
        if dry_run:
            return plan
    outcome = _post(client, files, body | {"commit": commit.id, "dirty": commit.is_dirty}, "apply")
    if plan:
        applying_bundles.carry_notes(plan, outcome)
    return outcome


def _post(client: Client, files: Sequence[File], body: dict[str, Any], *route: str) -> Outcome:
    path = client.in_project(*route)
    try:
        # Applying the same files twice is the same as once.
        return Outcome.model_validate(client.request("POST", path, json=body, repeatable=True))
    except ApiError as refusal:
        if refusal.status in REFUSED and refusal.problems:
            raise Faults(locate(files, refusal.problems)) from None
        raise


def _upload(client: Client, files: Sequence[File], missing: set[str], *, dry_run: bool) -> None:
    contents = contents_of(files)
    for file in files:
        for index, (name, given) in enumerate(file.scripts):
            if given.sha256 not in missing:
                continue
            missing.remove(given.sha256)
            content = contents[given.sha256]
            if content.holder is None:
                problem = "The server has no content with this checksum. Give `file` instead."
            else:
                problem = "" if dry_run else _store(client, name, content)
            if problem:
                raise Faults([Fault.at(file.name, file.document, ("scripts", index), problem)])


def _store(client: Client, name: str, content: Content) -> str:
    """Return what went wrong, if anything."""
    path = client.in_project("uploads")
    try:
        with content.open() as file, progress_bar(name) as report:
            stored = client.request("POST", path, content=file, repeatable=True, on_progress=report)
    except ApiError as refusal:
        if refusal.status in REFUSED:
            return str(refusal)
        raise
    return "" if stored["sha256"] == content.sha256 else "The file changed while it was read."
