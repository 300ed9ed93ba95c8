"""The record of applies."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tickwork.client.base import BaseClient
from tickwork.client.records import Record


@dataclass(frozen=True)
class Apply(Record):
    number: int
    author: str
    created_at: datetime
    commit: str | None
    dirty: bool
    sources: list[str]
    restores: int | None
    summary: str


@dataclass(frozen=True)
class AppliedItem(Record):
    kind: str
    name: str
    action: str
    fields: list[str]
    version: int | None


@dataclass(frozen=True)
class WholeApply(Apply):
    changes: list[AppliedItem]


@dataclass(frozen=True)
class ApplyOutcome(Record):
    dry_run: bool
    number: int | None
    changes: list[dict[str, Any]]


class ApplyCalls(BaseClient):
    def applies(self, *, limit: int | None = None) -> Iterator[Apply]:
        return map(Apply.of, self.paged(self.in_project("applies"), limit=limit))

    def get_apply(self, number: int) -> WholeApply:
        return WholeApply.of(self.request("GET", self.in_project("applies", f"{number:d}")))

    def restore_apply(
        self, number: int, *, dry_run: bool = False, adopt: bool = False, latest: int | None = None
    ) -> ApplyOutcome:
        """With `latest`, it is refused unless that is still the project's latest apply."""
        path = self.in_project("applies", f"{number:d}", "restore")
        body = {"dry_run": dry_run, "adopt": adopt, "latest": latest}
        return ApplyOutcome.of(self.request("POST", path, json=body, repeatable=dry_run))
