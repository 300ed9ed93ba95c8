"""Usage: containers_guest.py ENGINE REGISTRY LOGIN

Runs in the machine, as some user: drives a runner through what only a real engine and a real
cgroup v2 can show. It fails with an assertion.
"""

import base64
import io
import itertools
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trigger.node import engine_access, engines
from trigger.runner.client import RunnerClient
from trigger.runner.clock import lease_clock
from trigger.runner.journal import JournalReader, Output, Position
from trigger.runner.process_trees import processes
from trigger.runner.protocol import ContainerSettings, Ended, Lease, Shutdown, Start, Want

OWN_IMAGE = "links:1"  # It gets the machine's programs by a grant.
BEATING = "setsid sh -c 'while :; do echo >> /shared/beats; sleep 0.1; done' & wait"


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.2)


class Node:
    def __init__(self, kind: str) -> None:
        self.root = Path(tempfile.mkdtemp())
        self.root.chmod(0o755)
        self.folder, self.shared = self.root / "node", self.root / "shared"
        self.shared.mkdir()
        self.shared.chmod(0o777)
        engine = engines.find(kind, ["volume=/usr:/usr:ro", f"volume={self.shared}:/shared"])
        assert engine
        self.engine = engine
        self._numbers = itertools.count(1)

    def attach(self, lease: float = 3600) -> None:
        self.client = RunnerClient.open(self.folder, "check")
        self.lease(lease)

    def lease(self, seconds: float) -> None:
        self.client.send(Lease(lease_clock() + seconds, granted=True))

    def ask_engine(self, *words: str, given: bytes = b"") -> str:
        return subprocess.check_output([*self.engine.command, *words], input=given).decode()

    def start(self, command: str, image: str = OWN_IMAGE, login: str = "", **more: Any) -> str:
        kind, words, grants = self.engine.kind, self.engine.command, self.engine.options_for("")
        container = ContainerSettings(image, kind, words, 120, login or None, grants)
        return self.start_plain(command, container=container, **more)

    def start_plain(self, command: str, **more: Any) -> str:
        token = f"t{(number := next(self._numbers))}"
        fixed: Any = token, number, 1, "check", 5, "auto", 10**6, command
        self.client.send(Start(*fixed, **more))
        return token

    def _entries(self, token: str) -> list[Output | Ended]:
        entries, _ = JournalReader(self.folder).read(Position(0, 0), 10**9)
        return [entry for entry in entries if entry.token == token]

    def ended(self, token: str) -> tuple[Ended, str]:
        wait_for(lambda: any(isinstance(each, Ended) for each in self._entries(token)), token)
        *output, ended = self._entries(token)
        assert isinstance(ended, Ended)
        return ended, "".join(
            e.text for e in output if isinstance(e, Output) and e.stream == "stdout"
        )

    def beats(self) -> bool:
        def size() -> int:
            return sum(path.stat().st_size for path in self.shared.iterdir())

        before = size()
        time.sleep(1)
        return size() > before

    def has_no_container(self) -> bool:
        return not (any(self.folder.glob("containers/*")) or self.ask_engine("ps", "-aq").strip())


def make_image(node: Node) -> None:
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name in ("bin", "lib", "lib64"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{name}"
            tar.addfile(link)
    node.ask_engine("import", "-", OWN_IMAGE, given=archive.getvalue())


def check_a_run(node: Node) -> None:
    command = """cat; printf %s "$KEY"; echo a=1 > "$TICKWORK_OUTPUT"
        touch "$TICKWORK_ARTIFACTS/file"; grep -E 'CapBnd|NoNewPrivs' /proc/self/status; exit 125"""
    ended, log = node.ended(node.start(command, env={"KEY": "two\nlines\n"}, stdin="in\n"))
    assert (ended.exit_code, ended.outputs, ended.has_artifacts) == (125, {"a": "1"}, True), ended
    assert log == "in\ntwo\nlines\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\n", log
    ended, _ = node.ended(node.start("kill -PIPE $$"))
    assert (ended.ending, ended.signal) == ("signalled", signal.SIGPIPE), ended


def check_limits(node: Node) -> None:
    hog = """cd /sys/fs/cgroup; cat cpu.max memory.max
        until grep -q '^nr_throttled [1-9]' cpu.stat; do :; done
        python3 -c 'b = b"x" * 2**28'; sleep 10"""
    ended, log = node.ended(node.start(hog, cpus=0.2, memory=2**25))
    assert (ended.ending, log.split()) == ("memory", ["20000", "100000", str(2**25)]), (ended, log)


def check_a_plain_task(node: Node) -> None:
    """It tries the engine twice: as it is confined for a superuser, and for an editor."""
    [socket] = engine_access.sockets()
    command = f"""exec 2>/dev/null; [ -d /run/systemd/system ] && echo machine
        python3 -Sc 'import socket; socket.socket(1).connect("{socket}")' && echo socket
        [ -S {engine_access.runtime_folder()}/bus ] && echo systemd
        for store in {" ".join(node.engine.stores)}; do [ "$(ls $store)" ] && echo store; done"""
    rules = engine_access.rules(node.engine.stores)
    _, open_to_it = node.ended(node.start_plain(command, protected={}))
    expected = {"machine", "socket", *(["systemd", "store"] if node.engine.stores else [])}
    assert set(open_to_it.split()) == expected, open_to_it
    ended, open_to_it = node.ended(node.start_plain(command, protected=rules))
    assert open_to_it == "machine\n", (ended, open_to_it)


def check_the_lease_and_a_killed_runner(node: Node) -> None:
    node.client.kill()
    node.attach(lease=3)
    paused = node.start(BEATING)

    def beats_with_a_short_lease() -> bool:
        node.lease(3)
        return node.beats()

    wait_for(beats_with_a_short_lease, "the task to execute")
    wait_for(lambda: not node.beats(), "the lease to freeze it")
    node.lease(3600)
    wait_for(node.beats, "it to thaw")
    node.client.send(Want(paused, "paused"))
    wait_for(lambda: not node.beats(), "the pause")
    node.start(BEATING)
    wait_for(node.beats, "another to execute")

    node.client.kill()
    node.attach()
    shells = (each.pid for each in processes.everything())
    assert not any(b"/shared/beats" in processes.read(f"/proc/{pid}/cmdline") for pid in shells)
    wait_for(node.has_no_container, "the containers to be removed")


def check_a_private_image(node: Node, registry: str, login: str) -> None:
    """The node itself stays logged in."""
    logins = {"auths": {registry: {"auth": base64.b64encode(login.encode()).decode()}}}
    (settings := Path.home() / ".docker").mkdir(exist_ok=True)
    (settings / "config.json").write_text(json.dumps(logins))
    image = f"{registry}/{node.engine.kind}-{os.getuid()}:1"
    node.ask_engine("tag", OWN_IMAGE, image)
    node.ask_engine("push", image)
    node.ask_engine("rmi", image)

    ended, _ = node.ended(node.start("true", image, login))
    assert ended.exit_code == 0, ended
    pinned = f"{image}@{ended.image_digest}"
    ended, _ = node.ended(node.start("true", pinned, login))
    assert ended.exit_code == 0, ended
    for name in (image, pinned):
        ended, _ = node.ended(node.start("true", name))
        assert "cannot be pulled" in ended.error, ended


def main(kind: str, registry: str, login: str) -> None:
    node = Node(kind)
    make_image(node)
    node.attach()
    try:
        check_a_run(node)
        check_limits(node)
        check_a_private_image(node, registry, login)
        if os.geteuid() != 0:
            check_a_plain_task(node)
        check_the_lease_and_a_killed_runner(node)
    finally:
        node.client.send(Shutdown())
        print((node.folder / "runner.log").read_text())


if __name__ == "__main__":
    main(*sys.argv[1:])
