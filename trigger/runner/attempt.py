"""One attempt, from its `Start` to its `Ended`."""

from __future__ import annotations

import math
import os
import signal
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from trigger.runner.artifacts import Collection, Spool
from trigger.runner.attempt_log import AttemptLog
from trigger.runner.bundles.build_log import BuildLog
from trigger.runner.clock import lease_clock
from trigger.runner.errors import StartError
from trigger.runner.isolation.accounts import Account, Answer
from trigger.runner.loop import Timer
from trigger.runner.masking.masker import Masker, Source
from trigger.runner.outputs import OutputsRefused, take_outputs, take_with_lists
from trigger.runner.pipes import LONGEST_NOTE, LONGEST_THREAD, ControlPipe, TextPipe
from trigger.runner.preparation import Preparation
from trigger.runner.process_trees import background
from trigger.runner.process_trees.memory import MemoryWatch
from trigger.runner.process_trees.processes import Started
from trigger.runner.protocol import Ended, Ending, Phase, Start, Status, Wanted
from trigger.runner.services import Services
from trigger.runner.spawner import LONGEST_ERROR, Exit
from trigger.runner.starts.workspace import AttemptNote

if TYPE_CHECKING:
    from trigger.runner.containers.container import Container
    from trigger.runner.containers.images import Image
    from trigger.runner.process_trees.trees import Tree

PROGRESS_SECONDS = 0.25  # Progress is reported no more often than this.
QUIET_SECONDS = 0.1  # The trigger assumes that an attempt runs, so a short one sends no status.
LONGEST_FOLDER = 4096
LONGEST_NOTICE = 10_000
_SHORTEST_POLL, _LONGEST_POLL = 0.002, 0.2
_STDOUT, _STDERR = Source("stdout"), Source("stderr")


def _next_poll(since: float, now: float) -> float:
    """Nothing announces that a tree has emptied. Most do at once, so look often at first."""
    return now + min(max((now - since) / 4, _SHORTEST_POLL), _LONGEST_POLL)


class Countdown:
    """The time that an attempt has left, which passes only while it may execute."""

    def __init__(self, seconds: float | None) -> None:
        self._left = math.inf if seconds is None else seconds
        self.ends_at = math.inf

    def set_running(self, running: bool, now: float) -> None:
        if running and self.ends_at == math.inf:
            self.ends_at = now + self._left
        elif not running and self.ends_at != math.inf:
            self._left, self.ends_at = self.ends_at - now, math.inf


class Attempt:
    """Each event notes a fact and calls `settle`, which alone acts on the processes."""

    def __init__(
        self,
        start: Start,
        name: str,
        services: Services,
        log: BuildLog | None = None,
        image: Image | None = None,
    ) -> None:
        """With `log`, it is a build that another attempt waits for, in that one's `image`."""
        self._start = start
        self._name = name
        self._services = services
        self._run_folder = services.workspace.run_folder(name)
        self._container: Container | None = None
        self._tree: Tree
        if start.container:
            from trigger.runner.containers import container

            requests = services.container_requests()
            self._container = container.Container(start, name, requests, self, image)
            self._tree = self._container.tree
        else:
            self._tree = services.trees.create(name, limits_memory=start.memory is not None)
        self._log = log or AttemptLog(start, services.journal, services.loop)
        self._masker = Masker(start.masked)
        self._countdown = Countdown(start.timeout)
        self._memory_watch: MemoryWatch | None = None
        self._preparation = Preparation(start, self._run_folder, self._tree, services, self.settle)
        self._build: Attempt | None = None
        self._pipes: list[TextPipe] = []
        self._lifeline: int | None = None
        self._timer: Timer | None = None
        self._started_at = lease_clock()
        self._spawning = False
        self._is_finished = False

        self._wants_pause = False
        self._uses_checkpoints = start.pause_mode == "checkpoint"
        self._at_checkpoint = False
        self._frozen_for_pause = False
        self._frozen = False

        self._ending: Ending | None = None  # The first cause stands.
        self._ending_since = math.inf
        self._kill_at = math.inf
        self._exit_status: int | None = None
        self._background: background.Background | None = None  # Once the main process has exited.
        self._has_announced_wait = False
        self._ended_idle = ""
        self._error = ""
        self._user = self._folder = ""

        self._progress: float | None = None
        self._progress_note = ""
        self._phase: Phase = "running"
        self._next_report = math.inf
        self.status: Status | None = None

        self._account = services.accounts.fresh(self._preparation.user)
        if self._account is None:
            services.accounts.ask(self._preparation.user, self._on_account)

    @property
    def age(self) -> float:
        return lease_clock() - self._started_at

    @property
    def label(self) -> dict[str, object]:
        """What names it in the log."""
        return {"run": self._start.run, "attempt": self._start.attempt, "task": self._start.task}

    @property
    def _image(self) -> Image | None:
        return self._container.image if self._container else None

    # Orders

    def want(self, state: Wanted) -> None:
        if state == "stopped":
            self._end("stopped", grace=self._start.stop_grace)
        else:
            self._wants_pause = state == "paused" and self._start.pause_mode != "never"
        self.settle()

    def kill(self, ending: Ending) -> None:
        self._end(ending, grace=0)
        self._kill_at = -math.inf
        self.settle()

    def _on_account(self, answer: Answer) -> None:
        if self._ending is None:
            if isinstance(answer, Account):
                self._account = answer
            else:
                self._fail(str(answer))
            self.settle()

    def _on_too_much_memory(self, use: int) -> None:
        self._tree.add_usage(0, use)
        self.kill("memory")

    # Requests of its preparation

    def announce(self, notice: str) -> None:
        if not self._is_finished:
            self._log.announce(self._masker.mask(notice, LONGEST_NOTICE))

    def run_build(self, start: Start, on_ended: Callable[[Ended, str], None]) -> None:
        """As an attempt of its own it has a process tree and a timeout, and obeys the lease."""
        assert isinstance(self._log, AttemptLog)
        log = BuildLog(self._log)
        services = replace(
            self._services,
            on_status=lambda _: None,
            on_ended=lambda _, ended: on_ended(ended, log.end),
        )
        name = f"{self._build._name if self._build else self._name}b"
        image = self._image and self._image._replace(workdir="/")
        self._build = Attempt(start, name, services, log, image)
        self.settle()

    # Replies from the spawner, or from its container

    def on_started(self, started: Started, descriptors: list[int]) -> None:
        stdout, stderr, control, self._lifeline = descriptors
        loop = self._services.loop
        self._spawning = False
        self._next_report = lease_clock() + QUIET_SECONDS
        self._tree.begin(started, (stdout, stderr, self._lifeline))
        self._pipes = [
            TextPipe(loop, stdout, partial(self._on_text, _STDOUT)),
            TextPipe(loop, stderr, partial(self._on_text, _STDERR)),
            ControlPipe(loop, control, self),
        ]
        # Only now: the spawner has been in the cgroup, and must be neither throttled nor killed.
        memory = self._start.memory
        if not self._tree.limit(self._start.cpus, memory) and memory is not None:
            self._memory_watch = MemoryWatch(
                self._services.trees, self._tree, memory, loop, self._on_too_much_memory
            )
        if self._ending is not None:
            self._ask_to_exit()
        self.settle()

    def on_start_failed(self, error: str) -> None:
        self._spawning = False
        self._fail(error)
        self.settle()

    def on_start_late(self) -> None:
        """Nothing was started, so it is asked for again once there is a lease."""
        self._spawning = False
        self.settle()

    def on_exited(self, child: Exit) -> None:
        self._exit_status = child.status
        self._tree.leader_exited = True
        self._tree.add_usage(child.cpu_seconds, child.peak_memory)
        self._background = background.Background(self._tree, lease_clock())
        self.settle()

    # Messages from the task. They may be read in the middle of `settle`, so they only ask for it.

    def on_checkpoint(self, *, waiting: bool) -> None:
        self._uses_checkpoints = self._start.pause_mode in ("auto", "checkpoint")
        if waiting and self._wants_pause and not self._at_checkpoint:
            self._at_checkpoint = True
            self._settle_at(lease_clock())

    def on_progress(self, fraction: float, note: str) -> None:
        was_reported = not self._has_unreported_status()
        self._progress, self._progress_note = fraction, self._masker.mask(note, LONGEST_NOTE)
        if was_reported:
            self._settle_at(lease_clock())

    def on_failure(self, cause: str) -> None:
        if self._start.routine is not None:
            self._error = self._masker.mask(cause[:LONGEST_ERROR], LONGEST_ERROR)

    def on_log(self, thread: str, text: str, process: int) -> None:
        self._on_text(Source("stderr", self._masker.mask(thread, LONGEST_THREAD), process), text)

    def _on_text(self, source: Source, text: str) -> None:
        self._log.write(source.stream, self._masker.feed(source, text), source.thread)

    # Acting on them

    def settle(self) -> None:
        if self._is_finished:
            return
        if self._build and self._preparation.is_building:
            self._settle_build(self._build)
            return
        now = lease_clock()
        if self._tree.leader is None and not self._spawning and self._ending is None:
            self._spawn_when_ready()
        if self._spawning or (self._tree.leader is None and self._ending is None):
            return
        if self._background and self._ending is None:
            is_empty = self._tree.is_empty()
            if (use := self._tree.use_when_killed_for_memory()) is not None:
                self._on_too_much_memory(use)
                return
            if is_empty:
                self._finish(self._own_ending)
                return
            self._settle_background(self._background, now)
        if now >= self._countdown.ends_at:
            self._end("timeout", grace=self._start.stop_grace)
        if self._ending is None:
            self._settle_running(now)
        else:
            self._settle_ending(self._ending, now)

    def _settle_build(self, build: Attempt) -> None:
        if self._ending is None:
            build.settle()
        else:
            build.kill(self._ending)

    def _spawn_when_ready(self) -> None:
        if (account := self._account) is None:
            return
        self._tree.uid = account.uid
        try:
            if self._container:
                if not (image := self._container.pulled()):
                    return
                self._preparation.use_image(image)
            request = self._preparation.request(account, self)
            if request and self._container:
                self._container.start(request, self._run_folder.container_pipes)
        except (StartError, OSError) as error:
            self._fail(str(error))
            return
        if request is not None:
            self._user = request.user
            if self._start.workdir or self._preparation.images_workdir:
                self._folder = self._masker.mask(request.workdir, LONGEST_FOLDER)
            self._spawning = True
            self._started_at = lease_clock()
            if not self._container:
                self._services.spawning.spawn(self, request)

    @property
    def _own_ending(self) -> Ending:
        return "signalled" if os.WIFSIGNALED(self._exit_status or 0) else "exited"

    def _settle_background(self, left: background.Background, now: float) -> None:
        if self._frozen or self._phase == "paused":
            left.note_frozen(now)
        elif not self._start.waits_for_idle and left.is_idle(now):
            self._ended_idle = self._masker.mask(left.names(), LONGEST_NOTE)
            self._log.announce(
                f"Ending what was left in the background, as it has been idle for "
                f"{background.IDLE_SECONDS:g} s: {self._ended_idle}. "
                "With `background: wait`, the attempt would wait for it."
            )
            self._end(self._own_ending, grace=self._start.stop_grace)
        elif left.is_lasting(now) and not self._has_announced_wait:
            self._has_announced_wait = True
            names = self._masker.mask(left.names(), LONGEST_NOTE)
            self._log.announce(f"The main process has exited. Waiting for what it left: {names}.")

    def _settle_running(self, now: float) -> None:
        phase = self._settle_pause()
        self._set_frozen(self._frozen_for_pause or not self._services.has_lease())
        self._countdown.set_running(phase != "paused" and not self._frozen, now)
        if phase != self._phase or (self._has_unreported_status() and now >= self._next_report):
            self._report(phase, now)
        report_at = self._next_report if self._has_unreported_status() else math.inf
        poll_at = _next_poll(self._background.since, now) if self._background else math.inf
        self._settle_at(min(self._countdown.ends_at, report_at, poll_at))

    def _settle_pause(self) -> Phase:
        if not self._wants_pause:
            self._at_checkpoint = self._frozen_for_pause = False
            self._run_folder.ask_to_pause(False)
            return "running"
        if self._phase == "running":
            self._pipes[-1].drain()  # Its first checkpoint may be unread yet.
            self._at_checkpoint = False  # Any wait that it reported was for an earlier pause.
        if self._frozen_for_pause or not self._uses_checkpoints:
            self._frozen_for_pause = True
            return "paused"
        self._run_folder.ask_to_pause(True)
        return "paused" if self._at_checkpoint else "pause_requested"

    def _settle_ending(self, ending: Ending, now: float) -> None:
        has_no_leader = self._tree.leader is None or self._tree.leader_exited
        if has_no_leader and self._tree.is_empty():
            self._finish(ending)
            return
        if now >= self._kill_at:
            self._tree.kill()
        else:
            self._set_frozen(not self._services.has_lease())
            self._run_folder.ask_to_pause(False)
        kill_at = self._kill_at if self._kill_at > now else math.inf
        self._settle_at(min(_next_poll(self._ending_since, now), kill_at))

    def _end(self, ending: Ending, grace: float) -> None:
        if self._ending is None and not self._is_finished:
            self._ending, self._ending_since = ending, lease_clock()
            self._kill_at = self._ending_since + grace
            self._preparation.stop()
            if self._container and self._container.stop():
                self._spawning = False
            if self._tree.leader is not None:
                self._ask_to_exit()

    def _ask_to_exit(self) -> None:
        if self._kill_at > lease_clock():
            self._tree.send(signal.SIGTERM)
            if self._services.has_lease():
                self._tree.send(signal.SIGCONT)

    def _fail(self, error: str) -> None:
        self._error = self._masker.mask(error, LONGEST_ERROR)
        self._end("start_error", grace=0)

    def _set_frozen(self, frozen: bool) -> None:
        if frozen != self._frozen:
            self._frozen = frozen
            self._tree.set_frozen(frozen)

    def _settle_at(self, when: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None if when == math.inf else self._services.loop.call_at(when, self.settle)

    def _has_unreported_status(self) -> bool:
        progress = self._progress, self._progress_note
        return self.status is None or (self.status.progress, self.status.progress_note) != progress

    def _report(self, phase: Phase, now: float) -> None:
        if self.status is None and not isinstance(self._log, BuildLog):  # A short run pays nothing.
            note = AttemptNote(self._start.token, self._tree.uid, self._masker.has_secrets)
            self._run_folder.write_note(note)
        self._phase, self._next_report = phase, now + PROGRESS_SECONDS
        self.status = Status(
            token=self._start.token,
            started_at=self._started_at,
            phase=phase,
            progress=self._progress,
            progress_note=self._progress_note,
        )
        self._services.on_status(self.status)

    def _take_outputs(self, files: Collection | None) -> tuple[dict[str, str], str]:
        path, lists = self._run_folder.output_file, self._start.lists
        try:
            if files and lists:
                return take_with_lists(path, self._masker, lists, files.add_output), ""
            return take_outputs(path, self._masker), ""
        except OutputsRefused as refusal:
            return {}, str(refusal)

    def _take_files(self) -> tuple[Collection, dict[str, str], str]:
        """In a thread, as they may be large."""
        spool = Spool(self._services.node_folder, self._start.token)
        files = Collection(spool, self._tree.uid, self._masker)
        outputs, outputs_error = self._take_outputs(files)
        return files.take(self._run_folder.artifacts), outputs, outputs_error

    def _finish(self, ending: Ending) -> None:
        self._is_finished = True
        for pipe in self._pipes:
            pipe.drain()
            pipe.close()
        self._pipes.clear()  # They refer back to it, and a cycle would delay freeing it.
        self._settle_at(math.inf)
        if self._memory_watch is not None:
            self._memory_watch.stop()
        for source, text in self._masker.finish():
            self._log.write(source.stream, text, source.thread)
        if self._container:
            self._container.remove(then=partial(self._collect, ending))
        else:
            self._collect(ending)

    def _collect(self, ending: Ending) -> None:
        has_run = self._tree.leader is not None and not isinstance(self._log, BuildLog)
        if has_run and (self._start.lists or self._run_folder.may_have_artifacts()):
            self._services.loop.in_thread(
                self._take_files, lambda taken: self._report_end(ending, *taken)
            )
        else:
            self._report_end(ending, None, *self._take_outputs(None))

    def _report_end(
        self,
        ending: Ending,
        artifacts: Collection | None,
        outputs: dict[str, str],
        outputs_error: str,
    ) -> None:
        if artifacts and artifacts.notice:
            self._log.announce(self._masker.mask(artifacts.notice, LONGEST_ERROR))
        unlogged = self._log.close(outputs_error and f"The outputs are refused: {outputs_error}.")
        code = None if self._exit_status is None else os.waitstatus_to_exitcode(self._exit_status)
        ended = Ended(
            token=self._start.token,
            ending=ending,
            started_at=self._started_at,
            ended_at=lease_clock(),
            exit_code=code if code is not None and code >= 0 else None,
            signal=-code if code is not None and code < 0 else None,
            error=self._error,
            ended_idle=self._ended_idle,
            cpu_seconds=self._tree.cpu_seconds(),
            peak_memory=self._tree.peak_memory,
            memory_limit=self._start.memory,
            progress=self._progress,
            progress_note=self._progress_note,
            outputs=outputs,
            outputs_error=outputs_error,
            chunks=self._log.chunks,
            user=self._user,
            folder=self._folder,
            image_digest=self._image.digest if self._image else "",
            unlogged=unlogged,
        )
        if artifacts:
            ended = artifacts.added_to(ended, self._masker.mask(artifacts.error, LONGEST_ERROR))
        if not self._container:
            self._services.trees.remove(self._tree)
        self._services.on_ended(self._start, ended)
        self._services.loop.defer(self._clear_up)

    def _clear_up(self) -> None:
        if self._lifeline is not None:
            os.close(self._lifeline)
        self._preparation.clear_up()
        self._container = None  # It refers back to this.
