"""How much of the cluster someone sees: the groups that they were granted, and those nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from django.db.models import QuerySet

from tickwork.common.errors import NotFound
from tickwork.common.names import is_name
from tickwork.core.models import Node, NodeGroup, Project


@dataclass(frozen=True)
class Visibility:
    # None stands for all.
    group_names: frozenset[str] | None = None
    user_names: frozenset[str] | None = None

    @classmethod
    def of(cls, *projects: Project) -> Self:
        users = (None if p.users is None else [*p.users, p.os_user] for p in projects)
        return cls(_union(project.groups for project in projects), _union(users))

    def groups(self) -> QuerySet[NodeGroup]:
        every = NodeGroup.objects.all()
        return every if self.group_names is None else every.filter(name__in=self.group_names)

    def nodes(self) -> QuerySet[Node]:
        if self.group_names is None:
            return Node.objects.listed()
        return Node.objects.filter(pk__in=self.groups().values("nodes"))

    def node(self, name: str) -> Node:
        if is_name(name) and (node := self.nodes().filter(name=name).first()):
            return node
        raise NotFound(f"There is no node named {name!r}.")

    def groups_among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.group_names is None or name in self.group_names]

    def users_among(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.user_names is None or name in self.user_names]


def _union(grants: Iterable[list[str] | None]) -> frozenset[str] | None:
    names: set[str] = set()
    for granted in grants:
        if granted is None:
            return None
        names.update(granted)
    return frozenset(names)
