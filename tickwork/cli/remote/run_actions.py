"""The commands that queue a one-off run, withdraw, approve or reject one, and act on many."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tickwork.cli.completion import node_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import Failure
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote import following
from tickwork.cli.remote.run_options import KeyOption, ParamsOption, PriorityOption, read_params
from tickwork.cli.remote.runs import RunArgument, WaitOption
from tickwork.cli.results import show_change
from tickwork.cli.terminal import note, print_json_list
from tickwork.client import RunOutcome
from tickwork.client.base import given
from tickwork.common.words import count_of

RunsArgument = Annotated[list[int], typer.Argument(metavar="RUN...", min=1, help="Runs' ids.")]
StepArgument = Annotated[int, typer.Argument(metavar="RUN", min=1, help="The step's run.")]
CommentOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Kept with the step and in the audit log.")
]


def submit(
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="For the shell, in quotes.")],
    wait: WaitOption = False,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="On a node of this group.")
    ] = None,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="On this node.", autocompletion=node_names)
    ] = None,
    bundle: Annotated[
        str | None, typer.Option(metavar="NAME", help="In a copy of this bundle.")
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="NAME", help="In a container of this image.")
    ] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="As this OS user.")] = None,
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", help="Stop it then.")] = None,
    secrets: Annotated[
        list[str] | None,
        typer.Option("--secret", metavar="NAME", help="Give it this secret; repeatable."),
    ] = None,
    params: ParamsOption = None,
    priority: PriorityOption = None,
    key: KeyOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Run a command once, with no task."""
    client = connect(project)
    options = given(
        group=group, node=node, user=user, timeout=timeout, secrets=secrets, priority=priority
    )
    options |= given(bundle=bundle, image=image)
    queued = client.submit(key=key, command=command, params=read_params(params), **options)
    following.report_queued(client, queued, wait=wait, as_json=as_json)


def withdraw(
    run_id: RunArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Cancel a run, but only if it has not started."""
    run = connect(project).withdraw(run_id)
    show_change(run, as_json, following.describe(run))


def approve(
    run_id: StepArgument,
    comment: CommentOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Approve a workflow's step, so that the steps after it go on."""
    run = connect(project).approve(run_id, comment)
    show_change(run, as_json, following.describe(run))


def reject(
    run_id: StepArgument,
    comment: CommentOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Reject a workflow's step, which then fails."""
    run = connect(project).reject(run_id, comment)
    show_change(run, as_json, following.describe(run))


def stop(
    ids: RunsArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Stop many runs of a project, and exit 1 if any cannot be stopped."""
    confirm(f"Stop {count_of(len(set(ids)), 'run')}?", yes)
    _show(connect(project).stop_runs(ids), as_json, lambda each: f"Asked run {each.id} to stop.")


def rerun(ids: RunsArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Rerun many runs of a project, and exit 1 if any cannot be rerun."""
    outcomes = connect(project).rerun_runs(ids)
    _show(outcomes, as_json, lambda each: f"Run {each.rerun} repeats run {each.id}.")


def _show(outcomes: list[RunOutcome], as_json: bool, done: Callable[[RunOutcome], str]) -> None:
    if as_json:
        print_json_list(each.data for each in outcomes)
    for each in [] if as_json else outcomes:
        note(f"Left run {each.id}: {each.refusal}" if each.refusal else done(each), sys.stdout)
    if left := sum(bool(each.refusal) for each in outcomes):
        raise Failure(f"Left {left:,} of {count_of(len(outcomes), 'run')} unchanged.")
