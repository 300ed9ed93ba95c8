"""Having an entry of the cache built once, however many runs ask for it together."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trigger.runner.bundles import file_trees
from trigger.runner.bundles.cache import Entry, Record
from trigger.runner.errors import StartError


class BuildFailed(StartError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output  # Its end.


@dataclass
class Build:
    run: int
    given: str  # A key of all that it was given. With the same, another would fail alike.
    failure: BuildFailed | None = None
    is_over: threading.Event = field(default_factory=threading.Event)


class Builds:
    """Threads call this."""

    def __init__(self, node_folder: Path) -> None:
        # Read now, as a runner outlives an upgrade.
        sources = (Path(__file__).parents[1] / "builder").glob("*.py")
        self.builder_files = {source.name: source.read_bytes() for source in sources}
        self._salt = node_folder / "cache-salt"
        self._under_way: dict[Path, Build] = {}
        self._checked: set[Path] = set()

    def key(self, *parts: object) -> str:
        """Salted, as the parts may hold a password, and other users can see a path in `ps`."""
        import hashlib  # Late, as an idle runner has no use for its memory.

        with suppress(FileExistsError):
            self._salt.symlink_to(os.urandom(16).hex())  # A link is written whole or not at all.
        text = json.dumps([str(self._salt.readlink()), parts], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def ensure(
        self,
        entry: Entry,
        own: Build,
        build: Callable[[], Record],
        wait_for: Callable[[Build], None],
    ) -> Record:
        """If another run's build is stopped, one of those that waited for it takes over."""
        while not (record := self._whole_record(entry)):
            if (first := self._under_way.setdefault(entry.path, own)) is not own:
                wait_for(first)
                continue
            try:
                return self._whole_record(entry) or self._build(entry, build)
            except BuildFailed as failure:
                own.failure = failure
                raise
            finally:
                del self._under_way[entry.path]
                own.is_over.set()
        return record

    def _build(self, entry: Entry, build: Callable[[], Record]) -> Record:
        entry.clear()
        try:
            record = build()
            files, size = file_trees.measure(entry.files)
            record |= {"measured": [files, size], "size": size + files * file_trees.SMALLEST_FILE}
            self._checked.add(entry.path)
            entry.complete(record)
        except Exception:
            entry.clear()
            raise
        return record

    def _whole_record(self, entry: Entry) -> Record | None:
        """A power cut can leave a record whose files were never written, so each runner looks."""
        if not (record := entry.record()) or not entry.files.exists():
            return None
        if entry.path not in self._checked:
            if list(file_trees.measure(entry.files)) != record["measured"]:
                return None
            self._checked.add(entry.path)
        return record
