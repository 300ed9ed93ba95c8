"""Projects, their members and their tokens."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypedDict, Unpack

from tickwork.client.base import BaseClient, Instant, given, listed, route
from tickwork.client.records import Record


class ProjectFields(TypedDict, total=False):
    groups: list[str] | None
    users: list[str] | None
    os_user: str | None
    weight: int
    quotas: Mapping[str, float | str | None]
    retention: Mapping[str, float | str | None]


@dataclass(frozen=True)
class Project(Record):
    name: str
    role: str
    groups: list[str] | None
    users: list[str] | None
    os_user: str | None
    weight: int
    quotas: dict[str, float | None]
    retention: dict[str, float | None]


@dataclass(frozen=True)
class Member(Record):
    user: str
    role: str
    active: bool
    from_groups: bool


@dataclass(frozen=True)
class Token(Record):
    id: int
    name: str
    role: str
    tasks: list[str] | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


@dataclass(frozen=True)
class NewToken(Token):
    token: str = field(repr=False)


class ProjectCalls(BaseClient):
    def projects(self) -> Iterator[Project]:
        return map(Project.of, self.paged("/projects"))

    def get_project(self, name: str) -> Project:
        return Project.of(self.request("GET", route("projects", name)))

    def put_project(self, name: str, /, **fields: Unpack[ProjectFields]) -> Project:
        """Create the project, or change the fields that are given."""
        return Project.of(self.request("PUT", route("projects", name), json=fields))

    def delete_project(self, name: str) -> None:
        self.request("DELETE", route("projects", name))

    def members(self) -> Iterator[Member]:
        return map(Member.of, self.paged(self.in_project("members")))

    def add_member(self, user: str, role: str) -> Member:
        """Refused if they are a member already."""
        path, only_new = self.in_project("members", user), {"If-None-Match": "*"}
        return Member.of(self.request("PUT", path, json={"role": role}, headers=only_new))

    def put_member(self, user: str, role: str, *, revoke_tokens: bool = False) -> Member:
        """Set a member's role. For a superuser, this also adds a user who is no member."""
        path, query = self.in_project("members", user), {"revoke_tokens": revoke_tokens}
        return Member.of(self.request("PUT", path, json={"role": role}, params=query))

    def remove_member(self, user: str, *, revoke_tokens: bool = False, force: bool = False) -> None:
        query = {"revoke_tokens": revoke_tokens, "force": force}
        self.request("DELETE", self.in_project("members", user), params=query)

    def tokens(self) -> Iterator[Token]:
        return map(Token.of, self.paged(self.in_project("tokens")))

    def create_token(
        self,
        name: str,
        role: str,
        *,
        tasks: Iterable[str] | None = None,
        expires_at: Instant | None = None,
    ) -> NewToken:
        """The answer's `token` is the secret, which cannot be had again."""
        only = None if tasks is None else listed(tasks)
        body = given(name=name, role=role, tasks=only, expires_at=expires_at)
        return NewToken.of(self.request("POST", self.in_project("tokens"), json=body))

    def revoke_token(self, token_id: int) -> None:
        self.request("DELETE", self.in_project("tokens", f"{token_id:d}"))
