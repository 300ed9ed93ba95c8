"""Which tasks name a secret or a calendar."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import Count, Window
from django.db.models.functions import RowNumber

from tickwork.core.definitions.needs import NAMES_SHOWN
from tickwork.core.models import Need, Needed, Project

MOST_NAMES = 500


@dataclass
class Users:
    count: int = 0
    names: list[str] = field(default_factory=list)  # The first of them, by the alphabet.

    @property
    def unnamed(self) -> int:
        return self.count - len(self.names)


def of(project: Project, kind: Needed, name: str) -> Users:
    return of_each(project, kind, [name], MOST_NAMES)[name]


def of_each(
    project: Project, kind: Needed, names: Sequence[str], most: int = NAMES_SHOWN
) -> dict[str, Users]:
    needs = Need.objects.filter(kind=kind, name__in=names, task__project=project).annotate(
        place=Window(RowNumber(), partition_by="name", order_by="task__name"),
        total=Window(Count("pk"), partition_by="name"),
    )
    found = {name: Users() for name in names}
    rows = needs.filter(place__lte=most).values_list("name", "task__name", "total")
    for name, task_name, total in sorted(rows):
        found[name].count = total
        found[name].names.append(task_name)
    return found
