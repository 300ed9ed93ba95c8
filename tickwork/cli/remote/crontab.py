"""`tickwork import-crontab`: the jobs of a crontab become paused tasks, or watched jobs."""

import socket
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.terminal import note, print_json
from tickwork.client import ClientError
from tickwork.common.command_lines import command_line

if TYPE_CHECKING:
    from tickwork.core.importing.crontabs.order import CrontabImport
    from tickwork.core.importing.crontabs.report import ImportReport

FLAGS = {"node": "--node", "group": "--group", "user": "--user", "timezone": "--tz"}


def import_crontab(
    file: Annotated[
        str, typer.Argument(help="A crontab, a folder such as /etc/cron.d, or - for stdin.")
    ],
    system: Annotated[
        bool,
        typer.Option(
            "--system", help="A user follows each schedule. Implied for /etc/crontab and cron.d."
        ),
    ] = False,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="The node on cron's machine.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Instead, any one node of this group.")
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose crontab it is. By default, yours.")
    ] = None,
    tz: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Cron's zone. By default, this machine's.")
    ] = None,
    watch: Annotated[
        bool,
        typer.Option("--watch", help="Leave the jobs to cron, and print them wrapped to report."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the preview. It needs no server.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Turn a crontab's jobs into paused tasks or watched jobs, and say what to do next."""
    # These load pydantic, which the other commands should not wait for.
    from tickwork.cli.remote import crontab_files, crontab_report
    from tickwork.common.errors import Invalid
    from tickwork.core.importing.crontabs import users
    from tickwork.core.importing.crontabs.order import read_order
    from tickwork.core.importing.crontabs.preview import preview

    if watch and not (node or group):
        node = socket.gethostname()  # It tells machines apart, and is a node's name by default.
    if not (node or group or dry_run):
        nodes = command_line("nodes", project=project)
        raise BadInput(
            f"Say where the jobs run: --node NAME, such as --node {socket.gethostname()} "
            f"(`{nodes}` lists them), or --group NAME. A --dry-run needs neither."
        )
    try:
        files, warnings = crontab_files.gather(file, system=system, user=user)
        with crontab_report.sparing_the_crontab(files if watch and not as_json else []):
            place = {"node": node, "group": group, "timezone": tz or crontab_files.machine_zone()}
            submission = read_order({"files": files, **place, "dry_run": dry_run, "watch": watch})
            report = _ask_server(submission, project)
            report = report or preview(submission, datetime.now(UTC), project)
    except Invalid as refusal:
        field, problem = next(iter(refusal.problems.items()))
        raise BadInput(f"{FLAGS.get(field, file)}: {problem}") from None
    report.warn(*warnings, *users.unknown_here(report.allow_users))
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        crontab_report.show(report, submission)
    if report.errors:
        raise typer.Exit(Failure.exit_status)


def _ask_server(submission: "CrontabImport", project: str | None) -> "ImportReport | None":
    """None if a dry run has to do without."""
    from tickwork.core.importing.crontabs.report import ImportReport

    if not submission.place:
        return None
    try:
        with connect(project) as client:
            if submission.dry_run:
                client.retry_for = 0
            path = client.in_project("crontab-imports")
            answer = client.request("POST", path, json=submission.model_dump(), repeatable=True)
    except ClientError as error:
        if not submission.dry_run:
            raise
        note(f"The node and the existing tasks were not checked. {error}")
        return None
    return ImportReport.model_validate(answer)
