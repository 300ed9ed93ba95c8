"""`tickwork alerts`."""

import sys
from functools import partial
from typing import Annotated

import typer

from tickwork.cli.completion import from_server, one_of, task_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput
from tickwork.cli.names import find
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import LIMIT, LimitOption, newest, show_change, show_list, show_one
from tickwork.cli.tables import in_utc, print_table
from tickwork.cli.terminal import note, print_json_list
from tickwork.client import Alert, Delivery, Silence

EVENTS = (
    *("failed", "crashed", "missed", "late", "slow", "no_success", "recovered", "node_crashed"),
    *("no_node", "redis_down", "disk_filling", "quota_reached", "holidays_end", "output"),
    "approval",
)
event_names = one_of(*EVENTS)

app = typer.Typer(help="List, acknowledge and silence alerts.")

ALERT = typer.Argument(
    metavar="ALERT",
    min=1,
    help="An alert's id.",
    autocompletion=from_server(
        lambda client: (alert.id for alert in client.alerts(only_open=True, limit=LIMIT))
    ),
)


@listing(app)
def list_alerts(
    closed_too: Annotated[bool, typer.Option("--all", help="The closed ones too.")] = False,
    limit: LimitOption = LIMIT,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """List the alerts that are not closed, newest first."""
    alerts = newest(partial(connect(project).alerts, only_open=not closed_too), limit)
    headings = ["ALERT", "STATE", "EVENT", "TASK", "RUN", "OPENED (UTC)", "SUMMARY"]
    show_list(
        alerts, as_json, headings, _row, "There is no alert." if closed_too else "No alert is open."
    )


@app.command()
def show(
    alert_id: Annotated[int, ALERT], as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Show an alert with its latest deliveries."""
    alert = connect(project).get_alert(alert_id)
    labels = ["Alert", "State", "Event", "Task", "Run", "Opened", "Summary"]
    more = {
        "Count": alert.count,
        "Acknowledged by": alert.acknowledged_by,
        "Closed": alert.closed_at,
    }
    show_one(alert, as_json, dict(zip(labels, _row(alert), strict=True)) | more)
    if alert.deliveries and not as_json:
        print()
        headings = ["CHANNEL", "EVENT", "STATE", "TRIES", "QUEUED (UTC)", "LAST ERROR"]
        print_table(headings, map(_delivery_row, alert.deliveries))


@app.command()
def acknowledge(
    ids: Annotated[list[int], ALERT], as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """End the reminders of these alerts."""
    client, done = connect(project), []
    for alert_id in dict.fromkeys(ids):
        done.append(alert := client.acknowledge(alert_id))
        if not as_json:
            note(f"Alert {alert.id} is acknowledged by {alert.acknowledged_by}.", sys.stdout)
    if as_json:
        print_json_list(alert.data for alert in done)


@app.command()
def silence(
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 2h.")],
    alert_id: Annotated[int | None, ALERT] = None,
    task: Annotated[
        str | None,
        typer.Option("--task", metavar="TASK", help="Of this task.", autocompletion=task_names),
    ] = None,
    tag: Annotated[
        str | None, typer.Option("--tag", metavar="TAG", help="Of tasks with this tag.")
    ] = None,
    event: Annotated[
        str | None,
        typer.Option("--event", metavar="EVENT", help="Of this kind.", autocompletion=event_names),
    ] = None,
    everything: Annotated[bool, typer.Option("--everything", help="All of the project's.")] = False,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Shown with it.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Hold back the messages that fit all that is given, or an alert's task and event."""
    is_filtered = any(each is not None for each in (task, tag, event))
    if [alert_id is not None, is_filtered, everything].count(True) != 1:
        raise BadInput("Give an alert's id; or --task, --tag or --event; or --everything.")
    client = connect(project)
    if alert_id is not None:
        alert = client.get_alert(alert_id)
        if alert.task is None:
            raise BadInput(
                f"Alert {alert_id} has no task, so a silence would hold back others too. "
                f"Acknowledge it, or give --event {alert.event} for all of its kind."
            )
        task, event = alert.task, alert.event
    made = client.silence(duration, task=task, tag=tag, event=event, reason=reason)
    told = f"Silence {made.id} holds back {_scope(made)} until {in_utc(made.until)} UTC."
    show_change(made, as_json, told)


@app.command()
def silences(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the silences that have not ended."""
    headings = ["SILENCE", "TASK", "TAG", "EVENT", "UNTIL (UTC)", "BY", "REASON"]
    show_list(connect(project).silences(), as_json, headings, _silence_row, "Nothing is silenced.")


@app.command()
def unsilence(
    silence_id: Annotated[
        int,
        typer.Argument(
            metavar="SILENCE",
            help="A silence's id.",
            autocompletion=from_server(lambda client: (each.id for each in client.silences())),
        ),
    ],
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """End a silence. What it held back is sent, if that is still open."""
    client = connect(project)
    ended = find("silence", str(silence_id), {str(each.id): each for each in client.silences()})
    client.end_silence(silence_id)
    show_change(ended, as_json, f"Ended silence {silence_id}, of {_scope(ended)}.")


def _scope(silence: Silence) -> str:
    named = {"task": silence.task, "tag": silence.tag, "event": silence.event}
    parts = " and ".join(f"the {kind} {name}" for kind, name in named.items() if name)
    return f"alerts with {parts}" if parts else "all of the project's alerts"


def _row(alert: Alert) -> list[object]:
    return [
        alert.id,
        alert.state,
        alert.event,
        alert.task,
        alert.run,
        alert.opened_at,
        alert.summary,
    ]


def _delivery_row(sent: Delivery) -> list[object]:
    error = sent.errors[-1].error if sent.errors else None
    return [sent.channel, sent.event, sent.state, sent.tries, sent.created_at, error]


def _silence_row(each: Silence) -> list[object]:
    return [each.id, each.task, each.tag, each.event, each.until, each.created_by, each.reason]
