"""The runner's entry point. It answers the trigger that started it with one line on stdout."""

from __future__ import annotations

import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from tickwork.common import log_lines
from trigger.runner.errors import RunnerError
from trigger.runner.kernel import adopt_orphans
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.cgroups import Cgroup
from trigger.runner.process_trees.delegation import move_beside, parent_for_runs
from trigger.runner.runner import Runner
from trigger.runner.starts.workspace import new_workspace_path, remove_folder
from trigger.runner.takeover import Record, RunnerLock, pid_space


def main() -> None:
    folder, _node, tracking, runner_cgroup = sys.argv[1:]  # The node's name is there for `ps`.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.umask(0o022)
    adopt_orphans()
    _set_up_log()
    try:
        if runner_cgroup:
            _move(runner_cgroup)
        runner = _set_up(Path(folder), use_cgroups=tracking == "cgroups")
    except (RunnerError, OSError) as error:
        _answer(str(error))
        sys.exit(1)
    _answer("ready")
    runner.run()
    # The trigger takes the closed connection to mean that the runner has gone, so leave it to the
    # kernel, and not to the interpreter's slower shutdown.
    os._exit(0)


def _set_up_log() -> None:
    """The trigger has checked both settings."""
    log_format, level = (os.environ.pop(name, "").strip() for name in log_lines.SETTINGS)
    handler = log_lines.Handler()
    handler.setFormatter(log_lines.Formatter("runner", as_json=log_format.lower() == "json"))
    logging.basicConfig(level=level.upper() or "INFO", handlers=[handler])
    sys.excepthook = lambda *error: logging.error("The runner has failed", exc_info=error)


def _move(name: str) -> None:
    """A machine without cgroup v2 has nowhere to move to, and nothing to gain by it."""
    if own := Cgroup.own():
        try:
            move_beside(own, name)
        except OSError as error:
            problem = f"it cannot enter the cgroup {name} (TICKWORK_RUNNER_CGROUP)"
            raise RunnerError(f"{problem}: {error.strerror}") from error


def _set_up(folder: Path, use_cgroups: bool) -> Runner:
    runner_lock = RunnerLock(folder)
    runner_lock.take_over()
    runner_id = os.urandom(16).hex()
    cgroup = _make_cgroup(f"tickwork-{runner_id}") if use_cgroups else None
    process = processes.find(os.getpid())
    record = Record(
        runner_id=runner_id,
        pid_space=pid_space(),
        pid=os.getpid(),
        started_at=process.started_at if process else 0.0,
        workspace=str(new_workspace_path(folder)),
        cgroup=cgroup.path if cgroup else None,
    )
    try:
        runner_lock.write(record)
        return Runner(folder, runner_lock, record)
    except OSError:
        remove_folder(record.workspace)
        if cgroup is not None:
            cgroup.remove()
        raise


def _make_cgroup(name: str) -> Cgroup | None:
    if (own := Cgroup.own()) is None:
        return None
    cgroup = parent_for_runs(own).child(name)
    if not cgroup.create_if_usable():
        return None
    if cgroup.has_controllers():
        with suppress(OSError):  # Memory is watched instead.
            cgroup.pass_controllers_on()
    return cgroup


def _answer(line: str) -> None:
    with suppress(BrokenPipeError):  # The trigger has gone, and the next may attach all the same.
        os.write(sys.stdout.fileno(), f"{line}\n".encode(errors="replace"))
