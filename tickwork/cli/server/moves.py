"""`tickwork move`."""

from pathlib import Path
from typing import Annotated

import typer

from tickwork.cli.completion import project_names
from tickwork.cli.django_site import migrated_site
from tickwork.cli.errors import BadInput
from tickwork.cli.progress import progress_bar
from tickwork.cli.server.backups import KeyFiles, clean_up_when_terminated, keys_in
from tickwork.cli.terminal import harmless, note
from tickwork.common.words import count_of, moment
from tickwork.schedules import parse_duration

app = typer.Typer(help="Move a project to another installation: export, import, finish, start.")

ProjectName = Annotated[
    str, typer.Argument(metavar="PROJECT", help="Its name.", autocompletion=project_names)
]
Code = Annotated[
    str | None, typer.Argument(metavar="[CODE]", help="As the old installation printed it.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Without a code, if the old installation is lost for good.")
]


@app.command()
def export(
    project: ProjectName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An older export is replaced.")],
    wait: Annotated[
        str, typer.Option(metavar="DURATION", help="For executing runs and their output.")
    ] = "10m",
    lose_output: Annotated[
        bool, typer.Option("--lose-output", help="Do not wait for output that is still on a node.")
    ] = False,
    trial: Annotated[
        bool, typer.Option("--trial", help="Freeze nothing, and write only what `import` checks.")
    ] = False,
) -> None:
    """In the old installation: freeze the project, and write it to a file."""
    try:
        seconds = parse_duration(wait)
    except ValueError as error:
        raise BadInput(f"--wait: {error}") from None
    if str(file) == "-":
        raise BadInput("FILE: Name a file. On standard output, half an export would look whole.")
    clean_up_when_terminated()
    said = ""

    def tell_once(what: str) -> None:
        nonlocal said
        if what != said:
            note(f"Waiting for {(said := what)}")

    with migrated_site():
        from tickwork.core.maintenance.transfer import exporting

        if trial:
            exporting.export_trial(project, file)
            typer.echo(f"Wrote a trial to {file}. In the new installation, import it.")
            return
        with progress_bar("Exporting", in_bytes=False) as report:
            rows = exporting.export(
                project,
                file,
                wait=seconds,
                may_lose_output=lose_output,
                on_wait=tell_once,
                on_progress=report,
            )
        typer.echo(f"Wrote {count_of(rows, 'row')} to {file}.")
        _say_what_is_next(project)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Written by `move export`.")],
    key_files: KeyFiles = None,
    members: Annotated[
        list[str] | None,
        typer.Option(
            "--member",
            metavar="OLD=NEW",
            help="The account here that is a member's. OLD= leaves them out. Repeatable.",
        ),
    ] = None,
    without_nodes: Annotated[
        bool, typer.Option("--without-nodes", help="Go on though its groups have no nodes here.")
    ] = False,
) -> None:
    """In the new installation: check the file and store the project, still frozen."""
    old_keys, choices = keys_in(key_files), _choices(members or [])
    with migrated_site():
        from tickwork.core.maintenance.transfer import restoring

        with progress_bar("Importing") as report:
            imported = restoring.import_(
                file,
                old_keys=old_keys,
                choices=choices,
                may_lack_nodes=without_nodes,
                on_progress=report,
            )
        for account, user in imported.members:
            whose = f"the account {user.username}" if user else "a new account"
            typer.echo(harmless(f"Member {account.username} ({account.role}): {whose}"))
        if imported.move is None:
            typer.echo(f"The trial found nothing in the way of {imported.name}.")
            return
        if imported.rows:
            typer.echo(f"Stored {count_of(imported.rows, 'row')}.")
        _say_what_is_next(imported.name)


def _choices(pairs: list[str]) -> dict[str, str]:
    choices = {}
    for pair in pairs:
        old, equals, new = pair.partition("=")
        if not (old and equals and pair.isprintable()) or old in choices:
            raise BadInput(f"--member: Write OLD=NEW or OLD=, once for each member, not {pair!r}.")
        choices[old] = new
    return choices


@app.command()
def finish(
    project: ProjectName,
    receipt: Annotated[str, typer.Argument(metavar="RECEIPT", help="Printed by `move import`.")],
    to: Annotated[str, typer.Option(metavar="URL", help="The new installation's public address.")],
) -> None:
    """In the old installation: hand the project over for good, forward to it, and remove it."""
    with migrated_site():
        from tickwork.core.maintenance.transfer import exporting, stages

        def announce(command: str) -> None:
            typer.echo(f"{project} is handed over. In the new installation, run now: {command}")
            note("Removing its copy here. If that is interrupted, repeat this command.")

        exporting.finish(project, receipt, to, lambda move: announce(stages.start_command(move)))
        note("Removed.")


@app.command()
def start(project: ProjectName, code: Code = None, force: Force = False) -> None:
    """In the new installation: let the project plan, start runs and take changes again."""
    with migrated_site():
        from tickwork.core.maintenance.transfer import restoring

        restoring.start(project, code, force=force)
        _say_what_is_next(project)


@app.command()
def cancel(project: ProjectName, code: Code = None, force: Force = False) -> None:
    """Call a move off: first in the old installation, which goes on, then in the new one."""
    with migrated_site():
        from tickwork.core.maintenance.transfer import exporting, restoring, stages

        with stages.alone():
            move = stages.latest(project)
            if move.stage in stages.OF_THE_TARGET:
                restoring.cancel(move, code, force=force)
            else:
                exporting.cancel(move)
        _say_what_is_next(project)


@app.command()
def status() -> None:
    """List this installation's moves, each with its code and what to do next."""
    with migrated_site():
        from tickwork.core.maintenance.transfer import stages
        from tickwork.core.models import Move

        moves = Move.objects.order_by("pk")
        lines = [f"{moment(move.changed_at)}  {stages.describe(move)}" for move in moves]
    typer.echo("\n".join(lines) or "No project has been moved to or from this installation.")


def _say_what_is_next(project: str) -> None:
    from tickwork.core.maintenance.transfer import stages

    typer.echo(stages.describe(stages.latest(project)))
