"""`tickwork apply` and `tickwork export`. What is slow to import is imported when they run."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.progress import progress_bar
from tickwork.cli.terminal import harmless, has_colour, note, print_json

if TYPE_CHECKING:
    from tickwork.definitions.files import File
    from tickwork.spec.definition_file import Outcome

SCHEMA = Path(__file__).parents[2] / "definitions" / "schema.json"
_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "yellow"}


def apply(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="YAML or Python; - for standard input.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and save nothing.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete what these files created and no longer define.")
    ] = False,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Manage and prune under this name, and not under each file's repository and path.",
        ),
    ] = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take over what was defined by hand or in another file.")
    ] = False,
    commit: Annotated[
        str | None,
        typer.Option(metavar="SHA", help="Record this commit, and not the one that git names."),
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create and change tasks from files of definitions: all of them, or none."""
    from tickwork.cli.remote import applying
    from tickwork.definitions import commits, report
    from tickwork.definitions.faults import MAX_SHOWN, Faults
    from tickwork.definitions.files import read_all

    _check_source(source)
    _check_commit(commit)
    try:
        read = read_all(files, source, progress_bar)
        if prune and not all(file.source for file in read):
            raise BadInput("A pipe has no name to prune by. Give --source, or `source:` in it.")
        origin = commits.Commit(commit) if commit or dry_run else commits.find(read)
        with connect(project) as client:
            outcome = applying.send(
                client, read, dry_run=dry_run, prune=prune, adopt=adopt, commit=origin
            )
    except Faults as refusal:
        for fault in refusal.faults[:MAX_SHOWN]:
            note(str(fault))
        more = f" Only the first {MAX_SHOWN} problems are shown."
        raise BadInput(f"Nothing was applied.{more * (len(refusal.faults) > MAX_SHOWN)}") from None
    for warning in report.warnings(outcome):
        note(warning)
    if as_json:
        print_json(outcome.model_dump(exclude={"missing"}))
    else:
        print_outcome(outcome, read)


def print_outcome(outcome: "Outcome", files: Sequence["File"]) -> None:
    from tickwork.cli.remote import applying
    from tickwork.definitions import report

    for line in report.lines(outcome, applying.contents_of(files)):
        _print_change(line)
    if outcome.number and sys.stderr.isatty():
        note(f"Recorded as apply {outcome.number}.")


def _check_commit(commit: str | None) -> None:
    from tickwork.spec.definition_file import COMMIT

    if commit is not None and not re.fullmatch(COMMIT, commit):
        raise BadInput("--commit: Give a commit's id, as `git rev-parse HEAD` prints it.")


def _check_source(source: str | None) -> None:
    from tickwork.spec.definition_file import check_source

    try:
        # An unset variable in a script must not quietly mean another source.
        if source is not None and not check_source(source):
            raise ValueError("Give a name.")
    except ValueError as error:
        raise BadInput(f"--source: {error}") from None


def _print_change(line: str) -> None:
    colour = has_colour(sys.stdout) and _COLOURS.get(
        line.removeprefix("    ").removeprefix("    ")[:1]
    )
    text = harmless(line.expandtabs())
    print(typer.style(text, fg=colour) if colour else text)


def export(
    tasks: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASK]...", help="Left out, the whole project is exported."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="Write this file, with the scripts and bundles in folders beside it.",
        ),
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the files' JSON Schema instead, for editors.")
    ] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print tasks as YAML for `apply`, with the files that they need. Secrets are only named."""
    if schema:
        _deliver(SCHEMA.read_text(encoding="utf-8"), output)
        return
    from tickwork.definitions import writing

    with connect(project) as client:
        download = partial(writing.download, client)
        path = client.in_project("export")
        exported = client.request("GET", path, params={"task": tasks})
        if output:
            scripts = writing.beside(output, exported["scripts"], download)
            bundles = writing.bundles_beside(output, exported["bundles"], client)
        else:
            scripts = writing.inline(exported["scripts"], download)
            bundles = writing.bundles_inline(exported["bundles"], client)
    _deliver((writing.json_of if as_json else writing.text_of)(exported, scripts, bundles), output)
    only_named = [each for each in scripts + bundles if each.keys() & {"sha256", "digest"}]
    if left_out := ", ".join(each["name"] for each in only_named):
        why = "For editors alone" if output else "Too large to print, or for editors alone"
        advice = "" if output else " --output saves large files."
        note(f"{why}, and so given by checksum: {left_out}.{advice}")


def _deliver(text: str, output: Path | None) -> None:
    from tickwork.definitions import writing

    if output:
        writing.deliver(output, [text.encode()])
    else:
        # As UTF-8 whatever the locale, because `apply` reads nothing else.
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
