"""The versions of tasks and scripts."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tickwork.client.base import BaseClient
from tickwork.client.records import Record, Script, Task


@dataclass(frozen=True)
class TaskVersion(Record):
    version: int
    author: str
    created_at: datetime


@dataclass(frozen=True)
class WholeTaskVersion(TaskVersion):
    definition: dict[str, Any]


class VersionCalls(BaseClient):
    def task_versions(self, name: str) -> Iterator[TaskVersion]:
        return map(TaskVersion.of, self.paged(self.in_project("tasks", name, "versions")))

    def get_task_version(self, name: str, version: int) -> WholeTaskVersion:
        path = self.in_project("tasks", name, "versions", f"{version:d}")
        return WholeTaskVersion.of(self.request("GET", path))

    def restore_task(self, name: str, version: int) -> Task:
        """Save that version's definition as a new version."""
        path = self.in_project("tasks", name, "versions", f"{version:d}", "restore")
        return Task.of(self.request("POST", path))

    def script_versions(self, name: str) -> Iterator[Script]:
        return map(Script.of, self.paged(self.in_project("scripts", name, "versions")))

    def restore_script(self, name: str, version: int) -> Script:
        """Store that version's content as a new version, unless it equals the latest."""
        path = self.in_project("scripts", name, "versions", f"{version:d}", "restore")
        return Script.of(self.request("POST", path))

    def read_script(self, script: Script) -> Iterator[bytes]:
        """The content of a version, a part at a time."""
        return script_parts(self, script.name, script.version, script.size)


def script_parts(client: BaseClient, name: str, version: int, size: int) -> Iterator[bytes]:
    path = client.in_project("export", "scripts", name)
    part, left = 0, size
    while left > 0:
        answer = client.request("GET", path, params={"version": version, "part": part})
        yield (block := base64.b64decode(answer["base64"]))
        part, left = part + 1, left - len(block)
