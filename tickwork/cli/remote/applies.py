"""`tickwork applies`."""

from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.questions import YesOption, confirm, has_keyboard
from tickwork.cli.remote.definitions import print_outcome
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import LIMIT, LimitOption, newest, show_list, show_one
from tickwork.cli.tables import print_table
from tickwork.cli.terminal import print_json
from tickwork.client import Apply, ApplyOutcome
from tickwork.common.command_lines import command_line

app = typer.Typer(help="List the applies, newest first, show one, or go back to one.")

NumberArgument = Annotated[int, typer.Argument(metavar="N", min=1, help="An apply's number.")]


@listing(app)
def list_applies(
    limit: LimitOption = LIMIT, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """List the applies, with who made each, its commit and what it changed."""
    client = connect(project)
    apply = command_line("apply", "FILE", project=client.project)
    headings = ["APPLY", "MADE (UTC)", "BY", "COMMIT", "CHANGES"]
    none = f"Nothing has been applied. Start with `{apply}`."
    show_list(newest(client.applies, limit), as_json, headings, _row, none)


def _row(apply: Apply) -> list[object]:
    commit = apply.commit and apply.commit[:12] + "-dirty" * apply.dirty
    restored = f"restored apply {apply.restores}: " if apply.restores else ""
    return [apply.number, apply.created_at, apply.author, commit, restored + apply.summary]


@app.command()
def show(
    number: NumberArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Show an apply, with all that it defined and changed."""
    apply = connect(project).get_apply(number)
    fields = {
        "Apply": apply.number,
        "Made": apply.created_at,
        "By": apply.author,
        "Commit": apply.commit and apply.commit + ", with uncommitted changes" * apply.dirty,
        "Sources": ", ".join(apply.sources),
    }
    show_one(apply, as_json, fields | ({"Restored": apply.restores} if apply.restores else {}))
    if apply.changes and not as_json:
        print()
        rows = ([i.kind, i.name, i.action, i.version, i.fields or None] for i in apply.changes)
        print_table(["KIND", "NAME", "ACTION", "VERSION", "FIELDS"], rows)


@app.command()
def restore(
    number: NumberArgument,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and save nothing.")
    ] = False,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take back what another source manages by now.")
    ] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Bring back what an apply defined, and delete what its sources have added since.

    On a terminal it first shows the changes, and asks.
    """
    client, latest = connect(project), None
    # Like `apply`, it needs no --yes in a script: a further restore undoes it.
    if has_keyboard() and not (dry_run or yes):
        latest = next((each.number for each in client.applies(limit=1)), None)
        if not as_json:
            _print(client.restore_apply(number, dry_run=True, adopt=adopt))
        confirm(f"Restore apply {number} of {client.project}?", yes)
    outcome = client.restore_apply(number, dry_run=dry_run, adopt=adopt, latest=latest)
    if as_json:
        print_json(outcome.data)
    else:
        _print(outcome)


def _print(answer: ApplyOutcome) -> None:
    from tickwork.spec.definition_file import Outcome

    print_outcome(Outcome.model_validate(answer.data), [])
