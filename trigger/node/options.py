"""What a node offers, and where it keeps its files."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tickwork.common import capabilities, data_folder
from trigger.node import engine_access, protected
from trigger.node.engines import Engine
from trigger.runner.bundles.cache import Cache
from trigger.runner.client import isolates_tasks
from trigger.runner.isolation.confinement import LANDLOCK
from trigger.runner.protocol import CacheSettings, Hello

logger = logging.getLogger(__name__)

LOCK_NAME = "trigger.lock"


@dataclass(frozen=True)
class Options:
    name: str
    groups: list[str]
    slots: int
    cpus: float
    memory: int
    allowed_users: list[str]
    env: dict[str, str]
    is_unconfined: bool
    home: Path
    journal_days: int
    journal_mib: int
    caches: Path  # Under root, it holds that of each node on the machine.
    cache_mib: int
    build_seconds: int
    engine: Engine | None = None  # For containers.
    program: Path | None = None  # The file that an agent was started from.

    def confinement(self, runner: Hello) -> str:
        """How this node confines its tasks; empty if it does not."""
        if self.is_unconfined or (runner.confinement == LANDLOCK and self._has_engines_socket):
            return ""
        return runner.confinement

    @cached_property
    def _has_engines_socket(self) -> bool:
        if sockets := engine_access.sockets():
            logger.warning(
                "This node runs only a superuser's work: without user namespaces, it cannot keep "
                "tasks from the container engine at %s. To run editors' work, start it as root",
                sockets[0],
            )
        return bool(sockets)

    def protected_paths(self, *, is_superusers: bool = False) -> dict[str, str]:
        """The rules by which it confines a task, and a task's watcher."""
        paths = protected.paths(self.home, self.folder, self.program)
        if is_superusers:  # Its jobs may call `docker`, as they did under cron.
            return paths
        return paths | engine_access.rules(self.engine.stores if self.engine else [])

    def capabilities(self) -> list[str]:
        of_engine = [capabilities.CONTAINERS, self.engine.kind] if self.engine else []
        return [*capabilities.installed(), *of_engine]

    @property
    def folder(self) -> Path:
        """Holds the node's journal, its scripts and its runner's socket."""
        return data_folder.of_node(self.home, self.name)

    @cached_property
    def cache_settings(self) -> CacheSettings:
        """Under root, a task's user must reach its environment, but not the data folder."""
        own = self.folder.resolve()
        name = f"node-{hashlib.sha256(os.fsencode(own)).hexdigest()[:16]}"
        folder = self.caches.resolve() / name if isolates_tasks() else own / "cache"
        places = [Path(sys.executable).parent, *os.get_exec_path(), "~/.local/bin"]
        search_path = ":".join(map(os.path.expanduser, map(str, places)))
        uv = shutil.which("uv", path=search_path)
        return CacheSettings(str(folder), self.cache_mib * 2**20, self.build_seconds, uv or "")

    @property
    def cache(self) -> Cache:
        return Cache(Path(self.cache_settings.folder), self.cache_settings.most_bytes)

    @property
    def lock_file(self) -> Path:
        """The one process of this node holds a lock on it."""
        return self.folder / LOCK_NAME
