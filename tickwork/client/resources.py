"""What tasks name: secrets, variables, locks and calendars."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypedDict, Unpack

from tickwork.client.base import BaseClient
from tickwork.client.records import Record


@dataclass(frozen=True)
class Secret(Record):
    name: str
    updated_by: str
    updated_at: datetime
    masked: bool


@dataclass(frozen=True)
class Variable(Record):
    name: str
    value: str
    updated_by: str
    updated_at: datetime
    by_superuser: bool


@dataclass(frozen=True)
class Lock(Record):
    name: str
    capacity: int
    declared: bool
    tasks: list[str]
    holders: list[int]
    waiting: int
    first_waiting: list[int]


class CalendarFields(TypedDict, total=False):
    description: str
    timezone: str | None
    dates: Sequence[date | str | Mapping[str, Any]]
    holidays: Sequence[Mapping[str, str | None]]
    windows: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Calendar(Record):
    name: str
    description: str
    timezone: str | None
    dates: list[dict[str, Any]]
    holidays: list[dict[str, Any]]
    windows: list[dict[str, Any]]
    holiday_years: list[dict[str, Any]]
    updated_by: str
    updated_at: datetime


class ResourceCalls(BaseClient):
    def secrets(self) -> Iterator[Secret]:
        return map(Secret.of, self.paged(self.in_project("secrets")))

    def put_secret(self, name: str, value: str) -> Secret:
        """The value is stored exactly as it is given."""
        path = self.in_project("secrets", name)
        return Secret.of(self.request("PUT", path, json={"value": value}))

    def delete_secret(self, name: str) -> None:
        self.request("DELETE", self.in_project("secrets", name))

    def variables(self) -> Iterator[Variable]:
        return map(Variable.of, self.paged(self.in_project("variables")))

    def get_variable(self, name: str) -> Variable:
        return Variable.of(self.request("GET", self.in_project("variables", name)))

    def put_variable(self, name: str, value: str) -> Variable:
        path = self.in_project("variables", name)
        return Variable.of(self.request("PUT", path, json={"value": value}))

    def delete_variable(self, name: str) -> None:
        self.request("DELETE", self.in_project("variables", name))

    def locks(self) -> Iterator[Lock]:
        return map(Lock.of, self.paged(self.in_project("locks")))

    def get_lock(self, name: str) -> Lock:
        return Lock.of(self.request("GET", self.in_project("locks", name)))

    def put_lock(self, name: str, capacity: int) -> Lock:
        path = self.in_project("locks", name)
        return Lock.of(self.request("PUT", path, json={"capacity": capacity}))

    def delete_lock(self, name: str) -> None:
        """For the tasks that still name it, its capacity is 1 again."""
        self.request("DELETE", self.in_project("locks", name))

    def calendars(self) -> Iterator[Calendar]:
        return map(Calendar.of, self.paged(self.in_project("calendars")))

    def get_calendar(self, name: str) -> Calendar:
        return Calendar.of(self.request("GET", self.in_project("calendars", name)))

    def put_calendar(self, name: str, /, **fields: Unpack[CalendarFields]) -> Calendar:
        """Create the calendar, or replace all of it."""
        return Calendar.of(self.request("PUT", self.in_project("calendars", name), json=fields))

    def delete_calendar(self, name: str) -> None:
        self.request("DELETE", self.in_project("calendars", name))
