"""What an apply did, or would do, as lines for a terminal."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from tickwork.definitions.contents import Content
from tickwork.spec import yaml_text
from tickwork.spec.definition_file import Action, Change, Outcome, differing

MOST_LINES = 200
MOST_TEXT_BYTES = 512 * 1024
# Matching takes more than quadratic time.
MOST_LINES_MATCHED = 5000

# The sign, and the word for what was done.
_ACTIONS: dict[Action, tuple[str, str]] = {
    "create": ("+", "created"),
    "update": ("~", "updated"),
    "delete": ("-", "deleted"),
    "release": ("!", "released"),
    "keep": ("!", "left over"),
    "unchanged": ("=", "unchanged"),
}
_FILE_SIGNS = {"added": "+", "changed": "~", "removed": "-"}
_PLANNED = ("create", "update", "delete", "release")


def lines(outcome: Outcome, contents: Mapping[str, Content]) -> Iterator[str]:
    """`contents` is by checksum."""
    for change in outcome.changes:
        if change.action == "unchanged" and not change.note:
            continue
        yield _heading(change)
        if outcome.dry_run and change.after:
            details = _details(change.kind, change.before or {}, change.after, contents)
            yield from (f"    {line}" for line in islice(details, MOST_LINES))
            if rest := sum(1 for _ in details):
                yield f"    and {rest:,} more lines"
    yield _summary(outcome)


def warnings(outcome: Outcome) -> Iterator[str]:
    """A command such as ./job.sh reads as if the file beside the definition would run."""
    for change in outcome.changes:
        task = (change.kind == "task" and change.after) or {}
        for job in task.get("steps", [task]):
            fields = task | task.get("defaults", {}) | job
            has_files = fields.get("workdir") or fields.get("bundle")
            if (fields.get("command") or "").startswith("./") and not has_files:
                name = change.name if job is task else f"{change.name}, step {job['name']}"
                yield (
                    f"Warning: {name}: a command starts in an empty folder on its node, where "
                    f"{fields['command'].split()[0]} will not be. Give a `bundle` or a `workdir`."
                )


def _heading(change: Change) -> str:
    heading = f"{_ACTIONS[change.action][0]} {change.kind} {change.name}"
    if change.kind not in ("script", "bundle") and change.before and change.after:
        heading += f" ({', '.join(differing(change.before, change.after))})"
    return f"{heading}: {change.note}" if change.note else heading


def _summary(outcome: Outcome) -> str:
    counts = Counter(change.action for change in outcome.changes)
    parts = [
        f"{counts[action]:,} {f'to {action}' if outcome.dry_run and action in _PLANNED else done}"
        for action, (_, done) in _ACTIONS.items()
        if counts[action]
    ]
    summary = ", ".join(parts) or "Nothing is defined"
    if not counts.keys() & _PLANNED:
        return f"No changes: {summary}."
    return (
        f"{summary}. This was a dry run: nothing was saved." if outcome.dry_run else f"{summary}."
    )


def _details(
    kind: str, before: dict[str, Any], after: dict[str, Any], contents: Mapping[str, Content]
) -> Iterator[str]:
    if kind == "bundle":
        return _files(after)
    if kind != "script":
        after = {field: value for field, value in after.items() if before or field != "name"}
        fields = differing(before, after)
        return _diff(_yaml_of(before, fields), _yaml_of(after, fields))
    # The preview of a restore has no files, and gets their text from the server.
    content = contents.get(after["sha256"]) or Content(after["sha256"], after.get("size", 0))
    old, new = before.get("text", None if before else ""), after.get("text") or _text_of(content)
    if old is None or new is None:
        sizes = [f"- {before['size']:,} bytes, SHA-256 {before['sha256']}"] if before else []
        size = f"{content.size:,} bytes, " if content.size else ""
        return iter([*sizes, f"+ {size}SHA-256 {content.sha256}"])
    if old.splitlines() == new.splitlines():
        return iter(["Only its line endings or its byte-order mark differ."])
    return _diff(old, new)


def _files(bundle: dict[str, Any]) -> Iterator[str]:
    if "files" not in bundle:  # They are not on this machine.
        yield f"+ digest {bundle['digest']}"
    for file in bundle.get("files", []):
        yield f"{_FILE_SIGNS[file['action']]} {file['path']}: {file['note']}"
        for line in (file["diff"] or "").splitlines():
            yield "      ..." if line.startswith("@@") else f"    {line[0]} {line[1:]}"


def _yaml_of(definition: dict[str, Any], fields: list[str]) -> str:
    shown = {field: definition[field] for field in fields if field in definition}
    return yaml_text.write(shown) if shown else ""


def _text_of(content: Content) -> str | None:
    if content.holder is None or content.size > MOST_TEXT_BYTES:
        return None
    with content.open() as file:
        data = file.read()
    try:
        return None if b"\0" in data else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def _diff(old_text: str, new_text: str) -> Iterator[str]:
    old, new = old_text.splitlines(), new_text.splitlines()
    if min(len(old), len(new)) > MOST_LINES_MATCHED:
        yield f"Too long to compare: {len(old):,} lines become {len(new):,}."
        return
    # The first three lines are the two files' names and the first position.
    for line in islice(difflib.unified_diff(old, new), 3, None):
        yield "  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}"
