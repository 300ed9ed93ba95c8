"""The flags of a node, which `tickwork trigger`, `tickwork up` and the agent all take."""

from __future__ import annotations

import argparse
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tickwork.common import names


def path(text: str) -> str:
    """Absolute, so that it also serves a process that is started elsewhere."""
    return text and str(Path(text).absolute())


class Flag(NamedTuple):
    name: str
    key: str
    metavar: str  # Empty for a switch.
    help: str
    read: Callable[[str], object] = str
    repeats: bool = False

    def add_to(self, parser: argparse._ActionsContainer) -> None:
        if not self.metavar:
            parser.add_argument(self.name, dest=self.key, help=self.help, action="store_true")
            return
        parser.add_argument(
            self.name,
            dest=self.key,
            help=self.help,
            metavar=self.metavar,
            type=self.read,
            action="append" if self.repeats else "store",
            default=[] if self.repeats else None,
        )

    def words(self, parsed: argparse.Namespace) -> list[str]:
        """The arguments that give this flag the value that it has there."""
        value = getattr(parsed, self.key)
        if not self.metavar:
            return [self.name] if value else []
        values = value if self.repeats else [value]
        return [f"{self.name}={each}" for each in values if each is not None]


NAME = Flag("--name", "name", "NAME", "This node's name in the cluster.")
GROUP = Flag("--group", "groups", "GROUP", "A group whose runs this node takes.", repeats=True)
SLOTS = Flag("--slots", "slots", "N", "How many runs may execute at once.", int)
CPUS = Flag(
    "--cpus", "cpus", "N", "The CPUs that runs may reserve. By default, the machine's.", float
)
MEMORY = Flag(
    "--memory",
    "memory",
    "SIZE",
    "The memory that runs may reserve, such as 16GiB. By default, the machine's.",
)
ALLOW_USER = Flag(
    "--allow-user", "allowed_users", "USER", "An OS user that tasks may ask to run as.", str, True
)
ENV_FILE = Flag("--env-file", "env_file", "FILE", "NAME=value lines, given to every task.", path)
UNCONFINED = Flag(
    "--unconfined",
    "is_unconfined",
    "",
    "Without root: let tasks do all that this user can, such as sudo. "
    "Only what a superuser defined then runs here.",
)
CONTAINER_ENGINE = Flag(
    "--container-engine",
    "container_engine",
    "ENGINE",
    "What runs a task's `image`: podman, docker or none. By default, the first that is here.",
)
CONTAINER_GRANT = Flag(
    "--container-grant",
    "container_grants",
    "[PROJECT:]OPTION",
    "An option of the engine's `run` that containers get, such as volume=/data:/data:ro.",
    repeats=True,
)
ALL = (
    *(NAME, GROUP, SLOTS, CPUS, MEMORY, ALLOW_USER, ENV_FILE, UNCONFINED),
    *(CONTAINER_ENGINE, CONTAINER_GRANT),
)


def node_name(given: str | None) -> str:
    """By default, the host's."""
    if given is not None:
        return names.require_name(given, NAME.name)
    cleaned = re.sub(r"[^A-Za-z0-9._-]", "-", socket.gethostname()).lstrip("._-")
    return cleaned[: names.MAX_LENGTH] or "node"
