"""The OS user of a project that was given none: a number that nobody else on the machine has."""

import grp
import os
import pwd
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from trigger.runner.errors import StartError
from trigger.runner.process_trees import processes

# Neither systemd, useradd nor SSSD gives these out. A container may have only the low ones.
_RANGES = (range(2_010_000_000, 2_140_000_000), range(60_706, 61_184))
_MOST_TRIES = 500


class ProjectUser(NamedTuple):
    project: str
    identity: str  # The project's, in hexadecimal. It outlasts a restore and a move.
    registry: Path  # A link in it, named for a number, holds the identity of that number's owner.

    @classmethod
    def of_node(cls, project: str, identity: str, node_folder: Path) -> "ProjectUser":
        return cls(project, identity, _registry_beside(node_folder))

    @property
    def name(self) -> str:
        return f"tickwork-{self.project}"

    def number(self) -> int:
        """Its uid and gid. They follow from the identity, so nodes that share files agree."""
        numbers = next(filter(_is_mapped, _RANGES), range(0))
        first = int(self.identity, 16)
        self.registry.mkdir(mode=0o700, exist_ok=True)
        for step in range(min(len(numbers), _MOST_TRIES)):
            if self._claim(number := numbers[(first + step) % len(numbers)]):
                return number
        raise StartError(
            f"This node has no free user id for the project {self.project}. Give it an `os_user`"
        )

    def _claim(self, number: int) -> bool:
        for look_up in (pwd.getpwuid, grp.getgrgid):
            with suppress(KeyError):
                look_up(number)
                return False
        link = self.registry / str(number)
        with suppress(FileExistsError):
            link.symlink_to(self.identity)
        return os.fspath(link.readlink()) == self.identity


@cache  # Each start asks, and pathlib is slow.
def _registry_beside(node_folder: Path) -> Path:
    """The machine's nodes share one registry."""
    return node_folder.parent / ".project-users"


def _is_mapped(numbers: range) -> bool:
    """Whether this user namespace has them all. A kernel without namespaces has every number."""
    for file in ("uid_map", "gid_map"):
        rows = [row.split() for row in processes.read(f"/proc/self/{file}").splitlines()]
        spans = [range(int(first), int(first) + int(count)) for first, _, count in rows]
        if rows and not any(numbers[0] in span and numbers[-1] in span for span in spans):
            return False
    return True
