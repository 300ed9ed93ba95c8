"""Providing one attempt with its environment, the result of its `setup` and its private copy.

A thread goes through these in turn. It leaves processes and the log to the runner's loop.
"""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from trigger.runner.bundles import file_trees, needs, packed, recipes
from trigger.runner.bundles.builds import Build, BuildFailed, Builds
from trigger.runner.bundles.cache import Cache, Entry, Record
from trigger.runner.bundles.copies import Copies, Original
from trigger.runner.bundles.needs import Needs
from trigger.runner.errors import StartError
from trigger.runner.isolation.accounts import Account, isolates_tasks
from trigger.runner.kernel import grant_to_user
from trigger.runner.loop import Loop
from trigger.runner.protocol import Ended, Start
from trigger.runner.starts.workspace import remove_folder

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.1  # How soon an attempt that waits sees that it was stopped.
_HEAD_START_SECONDS = 0.1  # For the task, before the next copy competes with it.
_LONGEST_QUOTE = 280


class Client(Protocol):
    """The attempt. These are called in the runner's loop."""

    def announce(self, notice: str) -> None: ...
    def run_build(self, start: Start, on_ended: Callable[[Ended, str], None]) -> None: ...
    def settle(self) -> None: ...


class Shared(NamedTuple):
    loop: Loop
    copies: Copies
    builds: Builds


class Wish(NamedTuple):
    """What a run executes, as far as that decides on its environment."""

    words: str  # Its command, or its script's interpreter.
    folder: str  # Where in the bundle it starts.
    needs: Needs | None  # Of its uploaded script.
    variables: recipes.Variables
    image: str  # The id of the one that has its programs; empty if they are the node's.


@dataclass
class Provided:
    copy: Path | None = None
    environment: Path | None = None
    readable: list[Path] = field(default_factory=list)
    error: str = ""


class _Stopped(Exception):
    pass


class Provision:
    def __init__(
        self, start: Start, wish: Wish, account: Account, shared: Shared, client: Client
    ) -> None:
        assert start.cache
        self.result: Provided | None = None
        self.is_building = False  # From its first build until all is cleared away.
        self._start = start
        self._wish = wish
        self._account = account
        self._shared = shared
        self._client: Client | None = client
        self._cache = Cache(Path(start.cache.folder), start.cache.most_bytes)
        self._owner = [start.project and start.project[1], account.uid]
        self._held: list[Entry] = []
        self._packed: packed.Packed | None = None
        self._provided = Provided()
        self._is_over = threading.Event()
        self._holders = 2  # The thread and the attempt.
        shared.loop.in_thread(self._work, lambda _: self._let_go())

    def stop(self) -> None:
        self._is_over.set()

    def clear_up(self) -> None:
        self.stop()
        self._client = None
        self._let_go()

    def _let_go(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._shared.loop.in_thread(self._release, lambda _: None)

    def _on_result(self) -> None:
        self.result, self.is_building = self._provided, False
        if self._client:
            self._client.settle()

    # In the thread

    def _work(self) -> None:
        original = None
        try:
            original = self._provide()
        except (_Stopped, StartError) as error:
            self._provided.error = str(error) or "it was stopped"
        except OSError as error:
            self._provided.error = f"its files cannot be prepared: {error.strerror or error}"
        except Exception as error:
            logger.exception("Preparing a run's files has failed")
            self._provided.error = f"Tickwork failed to prepare it ({type(error).__name__})"
        if self._provided.error:
            self._release()
        self._shared.loop.hand_over(self._on_result)
        if original:
            self._is_over.wait(_HEAD_START_SECONDS)
            self._shared.copies.make_ahead(original, self._account)

    def _provide(self) -> Original | None:
        if not (bundle := self._start.bundle):
            self._provide_environment()
            return None
        entry = self._hold(bundle.entry)
        try:
            self._packed = files = packed.load(entry.files, bundle.manifest)
            self._provide_environment()
            original = Original(entry.path, files.size, files.unpack)
            if self._start.setup:
                original = self._provide_setup(self._start.setup, files)
            self._provided.copy = self._shared.copies.take(original, self._account, self._check)
        except ValueError as error:
            entry.mark_damaged()
            raise StartError(
                f"this node's copy of its bundle is damaged, and will be fetched again: {error}"
            ) from None
        return original

    def _provide_environment(self) -> None:
        wish, files, builds = self._wish, self._packed, self._shared.builds
        wanted = wish.needs
        if files and not wanted:
            wanted = needs.of_command(files, wish.words, wish.folder) or needs.of_bundle(files)
        if not wanted:
            return
        python = needs.python_in(wish.words) or "python3"
        if not wish.image:
            python = recipes.python_for(python, wish.variables)
            if not python.startswith("/"):
                raise StartError(f"The interpreter {python} is not on the task's PATH")
        key = builds.key(
            self._owner,
            self._in_image(python) if wish.image else recipes.identity_of(python),
            wanted.blocks or (files and files.digest_of(recipes.files_of(wanted))),
            wish.variables.of_installers(),
        )
        # Only a build shows all that it depends on. Where that differs, it leads to another key.
        while True:
            entry = self._hold(f"env-{key}")
            record = self._ensure(entry, partial(self._build_environment, entry, wanted, python))
            if (state := self._state_of(record["inputs"])) == record["state"]:
                break
            key = builds.key(key, state)
        self._provided.environment = entry.files
        self._provided.readable.append(entry.files)

    def _in_image(self, program: str) -> list[str]:
        """What decides which program a name means there."""
        return [self._wish.image, self._wish.variables.values["PATH"], program]

    def _state_of(self, inputs: Record) -> str:
        state = recipes.state_of(inputs, self._packed, self._wish.variables)
        return self._shared.builds.key(state)

    def _build_environment(self, entry: Entry, wanted: Needs, python: str) -> Record:
        self._announce(f"Building an environment from {wanted.source}.")
        account, builder = self._account, entry.files / "scratch" / "builder"
        entry.files.mkdir(0o700)
        builder.mkdir(parents=True)
        for name, content in self._shared.builds.builder_files.items():
            (builder / name).write_bytes(content)
        if self._packed:
            self._packed.unpack(entry.files / "source", account, self._check)
        if account.uid != os.geteuid():
            for path in (*builder.iterdir(), builder, builder.parent, entry.files):
                os.chown(path, account.uid, account.gid)
        variables = self._wish.variables
        order = recipes.environment_order(self._start, variables, wanted, python, entry.files)
        ended, output = self._run(order)
        if ended.exit_code != 0:
            why = _cause_of(ended, order) or _quote(output.strip().rpartition("\n")[2], 350)
            raise BuildFailed(f"its environment cannot be built: {why}", output)
        self._seal(entry)
        try:
            inputs = recipes.read_inputs(entry.files)
        except (ValueError, LookupError, TypeError):
            raise StartError("the build of its environment has left no record") from None
        self._announce("The environment is built.")
        has_code = "source" in os.listdir(entry.files)  # noqa: PTH208
        bundle = self._start.bundle.manifest if self._start.bundle and has_code else ""
        return {"inputs": inputs, "state": self._state_of(inputs), "bundle": bundle}

    def _provide_setup(self, command: str, files: packed.Packed) -> Original:
        variables = self._wish.variables
        programs = self._wish.image or recipes.programs_of_setup(command, variables)
        environment = str(self._provided.environment)
        key = self._shared.builds.key(self._owner, self._given, command, programs, environment)
        entry = self._hold(f"setup-{key}")
        record = self._ensure(entry, partial(self._build_setup, entry, files))
        # What it made may name the folder in which it ran.
        self._provided.readable.append(entry.files)
        return Original(entry.path, record["size"], partial(file_trees.copy_for, entry.files))

    def _build_setup(self, entry: Entry, files: packed.Packed) -> Record:
        assert self._start.bundle
        self._announce("Running its setup command.")
        files.unpack(entry.files, self._account, self._check)
        order = recipes.setup_order(
            self._start, self._wish.variables, entry.files, self._provided.environment
        )
        ended, output = self._run(order)
        if ended.exit_code != 0 or ended.ending != "exited":
            exited = f"it exited with {ended.exit_code}. {_quote(output, _LONGEST_QUOTE)}".strip()
            why = _cause_of(ended, order) or exited
            raise BuildFailed(f"its setup command failed: {why}", output)
        self._seal(entry)
        self._announce("The setup command has succeeded.")
        return {"bundle": self._start.bundle.manifest}

    @property
    def _given(self) -> list[object]:
        return [self._start.bundle and self._start.bundle.manifest, self._wish.variables.values]

    def _ensure(self, entry: Entry, build: Callable[[], Record]) -> Record:
        def within_bounds() -> Record:
            self._cache.trim(room=self._packed.size if self._packed else 0)
            return build()

        own = Build(self._start.run, self._shared.builds.key(self._given, self._start.memory))
        record = self._shared.builds.ensure(entry, own, within_bounds, partial(self._wait, own))
        if own.is_over.is_set():
            self._cache.trim()
        return record

    def _wait(self, own: Build, other: Build) -> None:
        self._announce(f"Waiting for run {other.run}, which builds what this one needs too.")
        while not other.is_over.wait(_LOOK_SECONDS):
            self._check()
        self._check()
        if other.failure and other.given == own.given:
            self._announce(f"That build has failed. Its output ended:\n{other.failure.output}")
            raise StartError(str(other.failure))

    def _run(self, order: Start) -> tuple[Ended, str]:
        """Return once no process of the build is left, with the end of its output."""
        endings: list[tuple[Ended, str]] = []
        is_over = threading.Event()

        def on_ended(ended: Ended, output: str) -> None:
            endings.append((ended, output))
            is_over.set()

        def begin() -> None:
            if self._client is None or self._is_over.is_set():
                is_over.set()
            else:
                self.is_building = True
                self._client.run_build(order, on_ended)

        self._shared.loop.hand_over(begin)
        is_over.wait()
        self._check()
        return endings[0]

    def _seal(self, entry: Entry) -> None:
        """Put a copy that no task can change in the place of what was built."""
        sealed, built = entry.path / "sealed", entry.path / "built"
        file_trees.copy_read_only(entry.files, sealed, self._account.uid, self._check)
        entry.files.rename(built)
        sealed.rename(entry.files)
        if self._account.is_unlisted:  # Nobody else has its group, so this needs no access list.
            os.chown(entry.files, -1, self._account.gid)
            entry.files.chmod(0o550)
        elif isolates_tasks():
            grant_to_user(entry.files, self._account.uid)
        remove_folder(built)

    def _hold(self, name: str) -> Entry:
        self._held.append(entry := self._cache.hold(name))
        return entry

    def _release(self) -> None:
        if self._provided.copy:
            remove_folder(self._provided.copy)  # Unless the attempt has moved it.
        while self._held:
            self._held.pop().release()

    def _check(self) -> None:
        if self._is_over.is_set():
            raise _Stopped

    def _announce(self, notice: str) -> None:
        def announce() -> None:
            if self._client and not self._is_over.is_set():
                self._client.announce(notice.rstrip())

        self._shared.loop.hand_over(announce)


def _cause_of(ended: Ended, order: Start) -> str:
    """Empty if it exited by itself."""
    causes = {
        "timeout": f"it took more than {order.timeout:g} s (TICKWORK_BUILD_SECONDS)",
        "memory": "it ran out of memory. Give the task more `memory`",
        "signalled": f"it was killed by signal {ended.signal}",
        "start_error": ended.error,
    }
    return causes.get(ended.ending, "")


def _quote(output: str, most: int) -> str:
    text = " ".join(output.split())
    return text if len(text) <= most else f"...{text[-most:]}"
