"""`tickwork artifacts`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.progress import progress_bar
from tickwork.cli.remote.run_options import TaskArgument
from tickwork.cli.remote.runs import RunArgument
from tickwork.cli.results import show_list
from tickwork.cli.terminal import note, print_json, print_json_list
from tickwork.client import Artifact

app = typer.Typer(help="List and download the files that runs have left.")

AttemptOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Instead of the last attempt.")
]


@app.command("list")
def list_artifacts(
    run_id: RunArgument,
    attempt: AttemptOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List a run's artifacts."""
    found = connect(project).artifacts(run_id, attempt=attempt)
    show_list(found, as_json, ["NAME", "BYTES", "SHA-256"], _row, _has_none(run_id))


@app.command()
def download(
    run_id: RunArgument,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="Only these artifacts, or folders of them."),
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="By default `run-ID`, or with names, this folder."),
    ] = None,
    attempt: AttemptOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Save a run's artifacts, in place of any files of their names."""
    client, saved = connect(project), []
    if not (found := client.artifacts(run_id, attempt=attempt)):
        raise Failure(_has_none(run_id))
    folder = to or Path("." if names else f"run-{run_id}")
    wanted = _chosen(found, names) if names else found
    # Last those that will be refused, so that the others are saved.
    for artifact in sorted(wanted, key=lambda each: each.sha256 is None):
        with progress_bar(artifact.name) as report:
            path = client.download_artifact(
                run_id, artifact, folder, attempt=attempt, on_progress=report
            )
        saved.append({**artifact.data, "path": str(path)})
        if not as_json:
            note(f"Saved {path}.", sys.stdout)
    if as_json:
        print_json_list(saved)


@app.command()
def latest(
    task: TaskArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An artifact's name.")],
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to save it.")] = Path(),
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Save an artifact of a task's last run that succeeded."""
    with progress_bar(name) as report:
        path = connect(project).download_latest_artifact(task, name, to, on_progress=report)
    if as_json:
        print_json({"name": name, "path": str(path)})
    else:
        note(f"Saved {path}.", sys.stdout)


def _chosen(found: list[Artifact], names: list[str]) -> list[Artifact]:
    chosen: dict[str, Artifact] = {}
    for name in names:
        start = f"{name.removesuffix('/')}/"
        if not (some := {a.name: a for a in found if f"{a.name}/".startswith(start)}):
            raise BadInput(f"The run has no artifact named {name!r}.")
        chosen |= some
    return list(chosen.values())


def _has_none(run_id: int) -> str:
    return f"Run {run_id} has no artifacts, or they have expired."


def _row(artifact: Artifact) -> list[object]:
    return [artifact.name, f"{artifact.size:,}", artifact.sha256]
