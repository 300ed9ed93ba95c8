"""`tickwork channels`."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from tickwork.cli.completion import from_server, one_of, task_names
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote import secret_input
from tickwork.cli.remote.alerts import event_names
from tickwork.cli.remote.edits import require_change, require_new, with_cleared
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import show_change, show_list, show_one
from tickwork.cli.terminal import note, print_json
from tickwork.client import Channel, Client, Delivery, SavedChannel
from tickwork.client.base import given
from tickwork.client.retry import Polling
from tickwork.common.command_lines import command_line
from tickwork.schedules import format_duration

TEST_WAIT = 30  # Seconds. A sender has 10 for its one try.
_EMPTY: dict[str, Any] = {"events": None, "tasks": [], "tags": [], "remind_every": None}

app = typer.Typer(help="List, create, edit, test and delete the channels that alerts go to.")

ChannelArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A channel's name.",
        autocompletion=from_server(lambda client: (each.name for each in client.channels())),
    ),
]
UrlFile = Annotated[
    Path | None, typer.Option(metavar="FILE", readable=False, help="Holds the URL.")
]
SecretFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", readable=False, help="Holds a webhook's signing secret; - to be asked."
    ),
]
Events = Annotated[
    list[str] | None,
    typer.Option(
        "--event", metavar="EVENT", help="Only this event; repeatable.", autocompletion=event_names
    ),
]
Tasks = Annotated[
    list[str] | None,
    typer.Option(
        "--task", metavar="TASK", help="Only this task; repeatable.", autocompletion=task_names
    ),
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Only tasks with this tag; repeatable."),
]
RemindEvery = Annotated[
    str | None, typer.Option(metavar="DURATION", help="Repeat an alert until it is acknowledged.")
]


@listing(app)
def list_channels(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the channels. Their URLs cannot be read back."""
    client = connect(project)
    channels = sorted(client.channels(), key=lambda channel: channel.name)
    headings = ["CHANNEL", "KIND", "REMINDS", "EVENTS", "TASKS", "TAGS"]
    add = command_line("channels", "create", "NAME", project=client.project)
    none = f"There is no channel. Add one with `{add}`."
    show_list(channels, as_json, headings, _row, none)
    _warn(*channels)


@app.command()
def show(name: ChannelArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Show which alerts a channel gets."""
    channel = connect(project).get_channel(name)
    labels = ["Channel", "Kind", "Reminds every", "Events", "Tasks", "Tags", "Saved", "By"]
    values = [*_row(channel), channel.updated_at, channel.updated_by]
    show_one(channel, as_json, dict(zip(labels, values, strict=True)))
    _warn(channel)


@app.command(context_settings=secret_input.SETTINGS)
def create(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new channel's name.")],
    url_file: UrlFile = None,
    secret_file: SecretFile = None,
    events: Events = None,
    tasks: Tasks = None,
    tags: Tags = None,
    remind_every: RemindEvery = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Create a channel. Its URL is a secret: it comes from a prompt, a file or standard input."""
    secret_input.refuse_arguments(ctx, name, "URL", "--url-file")
    client = connect(project)
    require_new("channel", name, client.get_channel, within=client)
    fields = given(events=events, tasks=tasks, tags=tags, remind_every=remind_every)
    fields |= _secrets(url_file or secret_input.STANDARD_INPUT, secret_file)
    saved = client.put_channel(name, **fields)
    _show_saved(saved, as_json, f"Created the channel {name} ({saved.kind}) of {client.project}.")


@app.command(context_settings=secret_input.SETTINGS)
def edit(
    ctx: typer.Context,
    name: ChannelArgument,
    new_url: Annotated[
        bool, typer.Option("--new-url", help="Read a URL from the prompt or standard input.")
    ] = False,
    url_file: UrlFile = None,
    secret_file: SecretFile = None,
    events: Events = None,
    tasks: Tasks = None,
    tags: Tags = None,
    remind_every: RemindEvery = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help=f"One of {', '.join(_EMPTY)}.", autocompletion=one_of(*_EMPTY)
        ),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Change what is given, and keep the rest. --event, --task and --tag replace the whole list."""
    secret_input.refuse_arguments(ctx, name, "URL", "--url-file")
    fields = given(events=events, tasks=tasks, tags=tags, remind_every=remind_every)
    fields = with_cleared(fields, clear, _EMPTY)
    require_change(fields, new_url, url_file, secret_file)
    fields |= _secrets(url_file or (secret_input.STANDARD_INPUT if new_url else None), secret_file)
    client = connect(project)
    before = client.get_channel(name).data
    saved = client.put_channel(name, **{field: before[field] for field in _EMPTY} | fields)
    _show_saved(saved, as_json, f"Saved the channel {name} ({saved.kind}) of {client.project}.")


@app.command("test")
def send_test(
    name: ChannelArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Send a test message, and exit 1 unless it is delivered."""
    client = connect(project)
    delivery = _outcome(client, client.test_channel(name))
    if delivery.state == "delivered":
        show_change(delivery, as_json, f"Delivered a test to {name}.")
        return
    if as_json:
        print_json(delivery.data)
    if delivery.state == "pending":
        showing = command_line("alerts", "show", delivery.alert, project=client.project)
        later = f"`{showing}` says how it goes on."
        raise Failure(f"The test is not sent after {TEST_WAIT} s. Is a monitor running? {later}")
    why = delivery.errors[-1].error if delivery.errors else delivery.state
    raise Failure(f"The test to {name} was not delivered: {why}")


@app.command()
def delete(
    name: ChannelArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Delete a channel with its deliveries, sent or not."""
    client = connect(project)
    channel = client.get_channel(name)
    confirm(f"Delete the channel {name} of {client.project}, with its URL and deliveries?", yes)
    client.delete_channel(name)
    show_change(channel, as_json, f"Deleted the channel {name}.")


def _secrets(url_file: Path | None, secret_file: Path | None) -> dict[str, str]:
    fields = {}
    if url_file:
        fields["url"] = secret_input.read(url_file, "URL", "--url-file").strip()
        if "\n" in fields["url"]:
            raise BadInput("The URL has several lines. A channel has one URL.")
    if secret_file:
        fields["secret"] = secret_input.read(secret_file, "signing secret", "--secret-file").strip()
    return fields


def _show_saved(channel: SavedChannel, as_json: bool, sentence: str) -> None:
    show_change(channel, as_json, sentence)
    if channel.secret and not as_json:
        note(f"Its signing secret, which is not shown again: {channel.secret}", sys.stdout)
    _warn(channel)


def _warn(*channels: Channel) -> None:
    for channel in channels:
        for warning in channel.warnings:
            note(f"Warning for {channel.name}: {warning}")


def _outcome(client: Client, delivery: Delivery) -> Delivery:
    polling, deadline = Polling(), time.monotonic() + TEST_WAIT
    while delivery.state == "pending" and time.monotonic() < deadline:
        polling.sleep()
        if not (deliveries := client.get_alert(delivery.alert).deliveries):
            raise Failure("The channel was deleted before the test was sent.")
        delivery = deliveries[0]
    return delivery


def _row(channel: Channel) -> list[object]:
    reminds = channel.remind_every and format_duration(channel.remind_every)
    events = channel.events or "all but output"
    return [channel.name, channel.kind, reminds, events, channel.tasks, channel.tags]
