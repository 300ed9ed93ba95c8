"""`tickwork bundles`."""

import shutil
import sys
import tempfile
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
from tickwork.cli.terminal import harmless, print_json
from tickwork.client import Bundle, BundleFile, Client
from tickwork.common.command_lines import command_line

HEADINGS = ["BUNDLE", "VERSION", "FILES", "BYTES", "UPLOADED (UTC)", "BY"]

app = typer.Typer(help="List, upload, show, download, restore and delete bundles.")

BundleArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A bundle's name.",
        autocompletion=from_server(lambda client: (each.name for each in client.bundles())),
    ),
]


@listing(app)
def list_bundles(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the bundles, each at its latest version."""
    client = connect(project)
    bundles = sorted(client.bundles(), key=lambda bundle: bundle.name)
    add = command_line("bundles", "upload", "FOLDER", project=client.project)
    show_list(bundles, as_json, HEADINGS, _row, f"There is no bundle. Add one with `{add}`.")


@app.command()
def upload(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A folder, a zip or a tar.gz.", exists=True)
    ],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Instead of its own name.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Store a folder or an archive as a new version of its bundle, unless it is unchanged."""
    from tickwork.bundles.archives import without_suffix

    name = without_suffix(path.resolve().name) if name is None else name
    with progress_bar(name) as report:
        bundle = connect(project).upload_bundle(name, path, on_progress=report)
    show_change(bundle, as_json, f"{name} is at version {bundle.version}.")


@app.command()
def files(
    name: BundleArgument,
    version: VersionOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List a bundle's files."""
    found = connect(project).bundle_files(name, version=version).items
    show_list(found, as_json, ["PATH", "KIND", "BYTES"], _file_row, "There is no file.")


@app.command()
def show(
    name: BundleArgument,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A file's path in the bundle.")],
    version: VersionOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Print one of a bundle's files. With --json, print what is known of it instead."""
    client = connect(project)
    if as_json:
        found = [f for f in client.bundle_files(name, version=version).items if f.path == path]
        if not found:
            raise BadInput(f"This version has no file {path!r}.")
        print_json(found[0].data)
        return
    with tempfile.TemporaryFile() as file:
        client.download_bundle_file(name, path, file, version=version)
        file.seek(0)
        if sys.stdout.isatty():
            for line in file:
                print(harmless(line.decode(errors="backslashreplace").rstrip("\r\n").expandtabs()))
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()


@app.command()
def download(
    name: BundleArgument,
    version: VersionOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", dir_okay=False, help="By default NAME.tar.gz."
        ),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Save a bundle as a tar.gz."""
    from tickwork.definitions import writing

    client = connect(project)
    bundle, target = _find(client, name, version), output or Path(f"{name}.tar.gz")
    if output is None and target.exists():
        raise BadInput(f"{target} is there already. To replace it, give --output {target}.")
    writing.deliver(target, writing.download_bundle(client, bundle.data))
    if target.is_file():
        show_change(bundle, as_json, f"Saved version {bundle.version} of {name} as {target}.")


@app.command()
def versions(
    name: BundleArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """List a bundle's versions, newest first."""
    found = connect(project).bundle_versions(name)
    show_list(found, as_json, HEADINGS, _row, "There is no version.")


@app.command()
def restore(
    name: BundleArgument,
    version: VersionArgument,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Store an earlier version's files as a new version."""
    bundle = connect(project).restore_bundle(name, version)
    show_change(bundle, as_json, f"{name} is at version {bundle.version}, as it was at {version}.")


@app.command()
def delete(
    name: BundleArgument,
    version: Annotated[
        int | None, typer.Option("--version", metavar="N", min=1, help="Only this old version.")
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Delete a bundle with all its versions, for good, unless a task or a run needs it."""
    client = connect(project)
    bundle = _find(client, name, version)
    which = name if version is None else f"version {version} of {name}"
    whole = ", with all its versions" if version is None else ""
    confirm(f"Delete {which} from {client.project} for good{whole}?", yes)
    client.delete_bundle(name, version=version)
    show_change(bundle, as_json, f"Deleted {which}.")


def _find(client: Client, name: str, version: int | None) -> Bundle:
    for bundle in client.bundle_versions(name):
        if version in (None, bundle.version):
            return bundle
    raise BadInput(f"The bundle {name} has no version {version}.")


def _row(bundle: Bundle) -> list[object]:
    figures = f"{bundle.files:,}", f"{bundle.size:,}"
    return [bundle.name, bundle.version, *figures, bundle.uploaded_at, bundle.uploaded_by]


def _file_row(file: BundleFile) -> list[object]:
    kind = f"link to {file.target}" if file.target else file.kind
    return [file.path, kind, f"{file.size:,}" if file.sha256 else None]
