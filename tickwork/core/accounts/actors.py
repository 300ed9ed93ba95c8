"""Who is asking, and their role in each project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from django.contrib.auth.models import User
from django.db.models import QuerySet

from tickwork.core.models import Member, Project, Token

TOKEN = "token "  # It starts the name of an actor that is a token, and no user's.


class Rank(IntEnum):
    OUTSIDER = 0
    VIEWER = 1
    OPERATOR = 2
    EDITOR = 3
    ADMIN = 4
    SUPERUSER = 5

    @classmethod
    def of(cls, role: str | None) -> "Rank":
        return cls[role.upper()] if role else cls.OUTSIDER


@dataclass(frozen=True)
class Actor:
    name: str  # As history records it.
    is_superuser: bool
    roles: Mapping[int, str]  # By the project's id.
    tasks: Sequence[str] | None = None  # Those that a token is limited to.
    maker: str = ""  # Of a token, as history records it.
    token: Token | None = None

    @classmethod
    def of_user(cls, user: User) -> Self:
        members = Member.objects.filter(user=user).values_list("project", "role")
        return cls(user.username, user.is_superuser, {} if user.is_superuser else dict(members))

    @classmethod
    def of_token(cls, token: Token) -> Self:
        roles = {token.project_id: token.role} if token.project_id else {}
        is_superuser = token.project_id is None
        return cls(TOKEN + token.name, is_superuser, roles, token.tasks, token.created_by, token)

    def rank_in(self, project: Project) -> Rank:
        if self.is_superuser:
            return Rank.SUPERUSER
        return Rank.of(self.roles.get(project.pk))

    def projects(self) -> QuerySet[Project]:
        found = Project.objects.visible().order_by("name")
        return found if self.is_superuser else found.filter(pk__in=self.roles)
