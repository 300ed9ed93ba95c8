"""`tickwork scripts`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tickwork.cli.completion import from_server
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.progress import progress_bar
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote.groups import listing
from tickwork.cli.remote.task_definitions import VersionArgument, VersionOption
from tickwork.cli.results import show_change, show_list
from tickwork.cli.terminal import harmless, note, print_json, print_json_list
from tickwork.client import Client, Script
from tickwork.common.command_lines import command_line

HEADINGS = ["SCRIPT", "VERSION", "BYTES", "UPLOADED (UTC)", "BY"]

app = typer.Typer(help="List, upload, show, restore and delete scripts.")

ScriptArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A script's name.",
        autocompletion=from_server(lambda client: (each.name for each in client.scripts())),
    ),
]


@listing(app)
def list_scripts(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the scripts, each at its latest version."""
    client = connect(project)
    scripts = sorted(client.scripts(), key=lambda script: script.name)
    add = command_line("scripts", "upload", "FILE", project=client.project)
    none = f"There is no script. Add one with `{add}`."
    show_list(scripts, as_json, HEADINGS, _row, none)


@app.command()
def upload(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Files to store.", exists=True, dir_okay=False),
    ],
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
def show(
    name: ScriptArgument,
    version: VersionOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Print a script. With --json, print what is known of it instead."""
    client = connect(project)
    script = _find(client, name, version)
    if as_json:
        print_json(script.data)
    elif sys.stdout.isatty():
        text = b"".join(client.read_script(script)).decode(errors="backslashreplace")
        for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            print(harmless(line.expandtabs()))
    else:
        sys.stdout.buffer.writelines(client.read_script(script))
        sys.stdout.flush()


@app.command()
def versions(
    name: ScriptArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """List a script's versions, newest first."""
    found = connect(project).script_versions(name)
    show_list(found, as_json, HEADINGS, _row, "There is no version.")


@app.command()
def restore(
    name: ScriptArgument,
    version: VersionArgument,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Store an earlier version's content as a new version."""
    script = connect(project).restore_script(name, version)
    show_change(script, as_json, f"{name} is at version {script.version}, as it was at {version}.")


@app.command()
def delete(
    name: ScriptArgument,
    version: Annotated[
        int | None, typer.Option("--version", metavar="N", min=1, help="Only this old version.")
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Delete a script with all its versions, for good, unless a task or a run needs it."""
    client = connect(project)
    script = _find(client, name, version)
    which = name if version is None else f"version {version} of {name}"
    whole = ", with all its versions" if version is None else ""
    confirm(f"Delete {which} from {client.project} for good{whole}?", yes)
    client.delete_script(name, version=version)
    show_change(script, as_json, f"Deleted {which}.")


def _find(client: Client, name: str, version: int | None) -> Script:
    for script in client.script_versions(name):
        if version in (None, script.version):
            return script
    raise BadInput(f"The script {name} has no version {version}.")


def _row(script: Script) -> list[object]:
    return [script.name, script.version, f"{script.size:,}", script.uploaded_at, script.uploaded_by]
