"""Why a channel would deliver nothing, or less than it says.

These are no refusals: a channel may be saved before its tasks or its mail server exist. They are
worked out when they are read, as a task may be deleted or a setting changed at any time.
"""

from collections.abc import Collection, Iterator, Sequence

from django.conf import settings

from tickwork.common import names
from tickwork.common.suggestions import did_you_mean
from tickwork.core.alerts import destinations
from tickwork.core.alerts.sender import guard
from tickwork.core.db.database import batches
from tickwork.core.models import AlertEvent, Channel, Project, Tag, Task

NAMES_SHOWN = 3
MOST_GUESSED_AMONG = 1000
_OF_THE_OPERATOR = {AlertEvent.REDIS_DOWN, AlertEvent.DISK_FILLING}
_ABOUT_NO_TASK = {*_OF_THE_OPERATOR, AlertEvent.QUOTA_REACHED}


def of_each(project: Project, channels: Sequence[Channel]) -> dict[int, list[str]]:
    """Sentences, by the channel's id. None quotes a URL."""
    tasks = _Known(project, "task", {name for each in channels for name in each.tasks})
    tags = _Known(project, "tag", {name for each in channels for name in each.tags})
    return {
        channel.pk: [
            *_of_destination(channel),
            *tasks.warnings(channel.tasks),
            *tags.warnings(channel.tags),
            *_of_events(project, channel),
        ]
        for channel in channels
    }


def of(project: Project, channel: Channel) -> list[str]:
    return of_each(project, [channel])[channel.pk]


def of_tag(project: Project, tag: str) -> list[str]:
    return list(_Known(project, "tag", [tag]).warnings([tag]))


def _of_destination(channel: Channel) -> Iterator[str]:
    if (destination := destinations.unseal(channel)) is None:
        yield destinations.UNREADABLE
    elif channel.kind == destinations.EMAIL:
        if not settings.TICKWORK_SMTP_URL:
            yield destinations.NO_MAIL_SERVER
    elif destinations.is_out_of_reach(destination.url):
        yield guard.PRIVATE


def _of_events(project: Project, channel: Channel) -> Iterator[str]:
    events = set(channel.events or ())
    if project.name != names.DEFAULT and (never := events & _OF_THE_OPERATOR):
        yield f"Only the project {names.DEFAULT} gets {_listed(never)}."
    elif (channel.tasks or channel.tags) and (never := events & _ABOUT_NO_TASK):
        yield f"A channel for certain tasks or tags never gets {_listed(never)}."


class _Known:
    """Which of some names of tasks, or of tags, the project has."""

    def __init__(self, project: Project, noun: str, wanted: Collection[str]) -> None:
        tasks = Task.objects.existing().filter(project=project)
        rows = tasks if noun == "task" else Tag.objects.filter(task__in=tasks)
        self._lack = "There is no task named" if noun == "task" else "No task has the tag"
        self._all = rows.values_list("name", flat=True).distinct()
        self._present = {
            name for some in batches(sorted(wanted)) for name in self._all.filter(name__in=some)
        }

    def warnings(self, named: Collection[str]) -> Iterator[str]:
        if missing := set(named) - self._present:
            choices = list(self._all[:MOST_GUESSED_AMONG]) if len(missing) == 1 else []
            yield f"{self._lack} {_listed(missing)}.{did_you_mean(min(missing), choices)}"


def _listed(items: Collection[str]) -> str:
    shown = [repr(str(item)) for item in sorted(items)[:NAMES_SHOWN]]
    more = len(items) - len(shown)
    return " or ".join([*shown, f"{more:,} more"] if more else shown)
