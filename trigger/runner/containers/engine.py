"""The commands of Podman and Docker. They block, so only the helper's workers give them."""

from __future__ import annotations

import csv
import io
import json
import os
import select
import signal
import subprocess
from collections.abc import Mapping
from typing import Any, NamedTuple

from trigger.runner.clock import lease_clock
from trigger.runner.kernel import memory_file
from trigger.runner.process_trees import processes
from trigger.runner.process_trees.cgroups import most_processes
from trigger.runner.process_trees.trees import MARKER

ANSWER_SECONDS = 60.0
START_SECONDS = 300.0  # A store without overlays copies the whole image.
LEAST_MEMORY = 16 * 1024**2  # With less, the engine's own start of a container may fail.
_LOOK_MILLISECONDS = 10
_KEPT_BYTES = 8000
# With the first, Docker would use the node's logins. The other is for the node's own service.
_NOT_INHERITED = ("DOCKER_AUTH_CONFIG", "NOTIFY_SOCKET")


class EngineError(Exception):
    """What the engine wrote. Its last line says why."""


class Creation(NamedTuple):
    """What a container is made from. Any user can see this in `ps`, but for the marker."""

    name: str
    marker: str
    image: str
    command: list[str]
    folders: dict[str, str]  # "read" or "write", by path. Each has the same path inside.
    uid: int
    gid: int
    groups: list[int]
    cpus: float | None
    memory: int | None
    grants: list[str]


class _Abilities(NamedTuple):
    is_rootless: bool
    controllers: set[str]


class Engine:
    def __init__(self, kind: str, command: list[str], settings: str, asker: int | None) -> None:
        """`settings` is a folder for Docker's. Once the pipe `asker` closes, commands are ended."""
        self.kind = kind
        self.is_podman = kind == "podman"
        self._command = command if self.is_podman else [*command, "--config", settings]
        self._asker = asker

    def call(
        self,
        *words: str,
        seconds: float = ANSWER_SECONDS,
        logins: str = "{}",
        env: Mapping[str, str] | None = None,
    ) -> str:
        """Return what it printed. Its standard input serves as its file of logins."""
        inherited = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
        # Not pipes, which a process that the engine leaves running might hold open.
        with _in_memory(logins) as given, _in_memory("") as printed, _in_memory("") as errors:
            process = subprocess.Popen(
                [*self._command, *words],
                stdin=given,
                stdout=printed,
                stderr=errors,
                env={**inherited, **(env or {})},
                start_new_session=True,
            )
            has_ended = self._wait(process, lease_clock() + seconds)
            if process.returncode == 0:
                printed.seek(0)
                return printed.read().decode(errors="replace").strip()
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _KEPT_BYTES))
            lines = errors.read().decode(errors="replace").strip().splitlines()
        if not has_ended:
            lines.append(f"`{self.kind} {words[0]}` took more than {seconds:g} s")
        said = "\n".join(line for line in lines if line and "--help'" not in line)
        raise EngineError(said or f"`{self.kind} {words[0]}` exited with {process.returncode}")

    def _wait(self, process: subprocess.Popen[bytes], deadline: float) -> bool:
        hang_up = select.poll()
        if self._asker is not None:
            hang_up.register(self._asker, 0)
        while process.poll() is None:
            if hang_up.poll(_LOOK_MILLISECONDS) or lease_clock() > deadline:
                processes.send(-process.pid, signal.SIGKILL)
                process.wait()
                return False
        return True

    def start(self, creation: Creation) -> tuple[str, int]:
        """Return its id, and the number of its first process."""
        program, *arguments = creation.command
        words = [*self._options(creation), f"--entrypoint={program}", creation.image, *arguments]
        printed = self.call("run", *words, seconds=START_SECONDS, env={MARKER: creation.marker})
        container = printed.rpartition("\n")[2]
        pid = self.call("container", "inspect", "--format={{.State.Pid}}", container)
        return container, int(pid)

    def remove(self, name: str) -> None:
        try:
            self.call("rm", "--force", "--volumes", name)
        except EngineError:  # It may have gone by itself.
            if self.call("ps", "--all", "--quiet", f"--filter=name={name}"):
                raise

    def _options(self, creation: Creation) -> list[str]:
        abilities = self._abilities()
        options = [f"--name={creation.name}", f"--env={MARKER}", "--detach", "--rm", "--pull=never"]
        # The launcher must be the first process, and nothing else may execute.
        options += ["--init=false", "--no-healthcheck", "--workdir=/", "--stop-timeout=0"]
        options += ["--log-driver=none", "--userns=host", "--security-opt=no-new-privileges"]
        # SELinux would keep it from the run's folders, which cannot be relabelled for one run.
        options += ["--security-opt=label=disable"]
        if self.is_podman:
            options += ["--systemd=false", "--http-proxy=false", "--env-host=false"]
        if self.is_podman and abilities.is_rootless:  # Other projects' tasks can see its volumes.
            options += ["--image-volume=ignore"]
        if creation.uid != 0:
            options += ["--cap-drop=ALL"]
        if abilities.is_rootless:  # Its root is the node's own user.
            options += ["--user=0:0"]
        else:
            options += [f"--user={creation.uid}:{creation.gid}"]
            options += [f"--group-add={gid}" for gid in creation.groups if os.geteuid() == 0]
        options += [_mount(path, access) for path, access in creation.folders.items()]
        return [*options, *_limits(creation, abilities.controllers), *creation.grants]

    def _abilities(self) -> _Abilities:
        if self.is_podman and os.geteuid() == 0:
            return _Abilities(False, {"cpu", "memory", "pids"})
        info: Any = json.loads(self.call("info", "--format={{json .}}"))
        if self.is_podman:
            host = info["host"]
            controllers = host["cgroupVersion"] == "v2" and host.get("cgroupControllers")
            return _Abilities(True, set(controllers or ()))
        if errors := info.get("ServerErrors"):
            raise EngineError("\n".join(errors))
        names = {"cpu": "CpuCfsQuota", "memory": "MemoryLimit", "pids": "PidsLimit"}
        is_rootless = "name=rootless" in (info.get("SecurityOptions") or ())
        return _Abilities(is_rootless, {each for each in names if info.get(names[each])})


def _in_memory(text: str) -> io.FileIO:
    return io.FileIO(memory_file(text), "r+")


def _mount(path: str, access: str) -> str:
    fields = ["type=bind", f"source={path}", f"target={path}"] + ["readonly"] * (access == "read")
    csv.writer(row := io.StringIO(), lineterminator="").writerow(fields)
    return f"--mount={row.getvalue()}"


def _limits(creation: Creation, controllers: set[str]) -> list[str]:
    """An engine refuses a limit that it cannot set, and Docker more CPUs than there are."""
    options = [f"--pids-limit={most_processes('/')}"] if "pids" in controllers else []
    if creation.cpus and "cpu" in controllers:
        options.append(f"--cpus={min(creation.cpus, len(os.sched_getaffinity(0))):g}")
    if creation.memory and "memory" in controllers:
        most = max(creation.memory, LEAST_MEMORY)
        options += [f"--memory={most}", f"--memory-swap={most}"]
    return options
