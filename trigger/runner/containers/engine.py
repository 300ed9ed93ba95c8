"""The commands of Podman and Docker. They block, so only the helper's workers give them."""

from __future__ import annotations

import base64
import csv
import io
import json
import os
import select
import signal
import socket
import subprocess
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
# The first would not go with what Docker has pulled. The other is for the node's own service.
_NOT_INHERITED = ("DOCKER_DEFAULT_PLATFORM", "NOTIFY_SOCKET")
_NO_SETTINGS = "--config=/nonexistent"  # Docker would give each container its user's proxies.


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
    def __init__(self, kind: str, command: list[str], asker: int | None = None) -> None:
        """Docker's `command` ends with its socket. A call ends if the pipe `asker` closes."""
        self.kind = kind
        self.is_podman = kind == "podman"
        self._command = command if self.is_podman else [*command, _NO_SETTINGS]
        self._socket = command[-1].partition("unix://")[2]
        self._asker = asker

    def call(self, *words: str, seconds: float = ANSWER_SECONDS, given: str = "") -> str:
        """Return what it printed. What it is `given` it can read as the file /dev/stdin."""
        inherited = {name: text for name, text in os.environ.items() if name not in _NOT_INHERITED}
        # Not pipes, which a process that the engine leaves running might hold open.
        with _in_memory(given) as stdin, _in_memory("") as printed, _in_memory("") as errors:
            process = subprocess.Popen(
                [*self._command, *words],
                stdin=stdin,
                stdout=printed,
                stderr=errors,
                env=inherited,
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
        hang_up = self._hang_up()
        while process.poll() is None:
            if hang_up.poll(_LOOK_MILLISECONDS) or lease_clock() > deadline:
                processes.send(-process.pid, signal.SIGKILL)
                process.wait()
                return False
        return True

    def _hang_up(self) -> select.poll:
        hang_up = select.poll()
        if self._asker is not None:
            hang_up.register(self._asker, 0)
        return hang_up

    def ask_docker(
        self, request: str, *, seconds: float = ANSWER_SECONDS, login: dict[str, str] | None = None
    ) -> list[Any]:
        """By its API, as every user can see a command's arguments. Return each line's object."""
        header = base64.urlsafe_b64encode(json.dumps(login or {}).encode()).decode()
        # By this version of HTTP, the answer is not in chunks, and ends with the connection.
        sent = f"{request} HTTP/1.0\r\nContent-Length: 0\r\nX-Registry-Auth: {header}\r\n\r\n"
        answer = self._exchange(sent.encode(), seconds)
        head, _, body = answer.partition(b"\r\n\r\n")
        objects = [json.loads(line) for line in body.splitlines() if line]
        if not objects:
            raise EngineError("Docker has closed the connection")
        if error := objects[-1].get("error" if head.split()[1] == b"200" else "message"):
            raise EngineError(error.strip())
        return objects

    def _exchange(self, sent: bytes, seconds: float) -> bytes:
        deadline, answer, events = lease_clock() + seconds, bytearray(), self._hang_up()
        with socket.socket(socket.AF_UNIX) as docker:
            docker.settimeout(seconds)
            try:
                docker.connect(self._socket)
            except OSError as error:
                raise EngineError(f"Docker does not answer at {self._socket}: {error}") from None
            docker.sendall(sent)
            events.register(docker, select.POLLIN)
            while (left := deadline - lease_clock()) > 0:
                if dict(events.poll(left * 1000)).keys() != {docker.fileno()}:
                    break
                if not (more := docker.recv(65536)):
                    return bytes(answer)
                answer += more
        raise EngineError(f"Docker took more than {seconds:g} s")

    def info(self, seconds: float = ANSWER_SECONDS) -> Any:
        if self.is_podman:
            return json.loads(self.call("info", "--format=json", seconds=seconds))
        return self.ask_docker("GET /info", seconds=seconds)[0]

    def start(self, creation: Creation) -> tuple[str, int]:
        """Return its id, and the number of its first process."""
        program, *arguments = creation.command
        words = [*self._options(creation), f"--entrypoint={program}", creation.image, *arguments]
        # As the command's own variable, it would have that killed with a dead runner's tasks.
        marker = f"{MARKER}={creation.marker}\n"
        printed = self.call("run", *words, seconds=START_SECONDS, given=marker)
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
        options = [f"--name={creation.name}", "--env-file=/dev/stdin"]
        options += ["--detach", "--rm", "--pull=never"]
        # The launcher must be the first process, and nothing else may execute.
        options += ["--init=false", "--no-healthcheck", "--workdir=/", "--stop-timeout=0"]
        options += ["--log-driver=none", "--userns=host", "--security-opt=no-new-privileges"]
        # SELinux would keep it from the run's folders, which cannot be relabelled for one run.
        options += ["--security-opt=label=disable"]
        if self.is_podman:
            options += ["--systemd=false", "--http-proxy=false", "--env-host=false"]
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
        info = self.info()
        if self.is_podman:
            host = info["host"]
            controllers = host["cgroupVersion"] == "v2" and host.get("cgroupControllers")
            return _Abilities(True, set(controllers or ()))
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
