"""`tickwork scripts`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect, hand_down
from tickwork.cli.errors import BadInput
from tickwork.cli.progress import progress_bar
from tickwork.cli.tables import print_table
from tickwork.cli.terminal import note, print_json_list

app = typer.Typer()


@app.callback(invoke_without_command=True)
def list_scripts(
    ctx: typer.Context, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """List the scripts, or upload or delete some."""
    if hand_down(ctx, as_json=as_json, project=project):
        return
    scripts = sorted(connect(project).scripts(), key=lambda script: script.name)
    if as_json:
        print_json_list(script.data for script in scripts)
    elif scripts:
        rows = ([s.name, s.version, f"{s.size:,}", s.uploaded_at, s.uploaded_by] for s in scripts)
        print_table(["SCRIPT", "VERSION", "BYTES", "UPLOADED (UTC)", "BY"], rows)
    else:
        note("There is no script. Add one with `tickwork scripts upload FILE`.")


@app.command()
def upload(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", exists=True, dir_okay=False)],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Instead of the file's name.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Store each file as a new version of its script, unless it is unchanged."""
    if len({name or file.name for file in files}) < len(files):
        raise BadInput("Two of these files would get the same name.")
    client, stored = connect(project), []
    for file in files:
        with progress_bar(file.name) as report:
            stored.append(script := client.upload_script(file, name=name, on_progress=report))
        if not as_json:
            note(f"{script.name} is at version {script.version}.", sys.stdout)
    if as_json:
        print_json_list(script.data for script in stored)


@app.command()
def delete(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    version: Annotated[
        int | None, typer.Option("--version", metavar="N", min=1, help="Only this old version.")
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Delete a script with all its versions, for good, unless a task or a run needs it."""
    connect(project).delete_script(name, version=version)
    note(f"Deleted {name if version is None else f'version {version} of {name}'}.", sys.stdout)
