"""A real runner, driven the way a trigger drives it."""

import itertools
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import wait_until
from trigger.runner import client
from trigger.runner.client import RunnerClient, RunnerGone
from trigger.runner.clock import lease_clock
from trigger.runner.journal import JournalReader, Output, Position
from trigger.runner.protocol import Ended, Lease, ScriptFile, Shutdown, Start, Status, Want

# It adds a line to $SHARED/beats 50 times a second, from a session of its own.
BEATING = """setsid sh -c 'while :; do echo >> "$SHARED/beats"; sleep 0.02; done' & wait"""


class Node:
    """A node folder with its runner, and a folder `shared` that its tasks may write to."""

    def __init__(self, root, use_cgroups):
        self.folder = root / "data" / "node"
        self.folder.parent.mkdir(mode=0o700)
        self.shared = root / "shared"
        self.shared.mkdir()
        self.shared.chmod(0o777)
        self.use_cgroups = use_cgroups
        self.client = None
        self.reports = []
        self.gone = False
        self._numbers = itertools.count(1)

    def attach(self, lease=600):
        if self.client:
            self.client.close()
        self.client = RunnerClient.open(self.folder, "test", use_cgroups=self.use_cgroups)
        self.runner = psutil.Process(self.client.hello.pid)
        self.reports, self.gone = [], False
        if lease:
            self.lease(lease)

    def lease(self, seconds, granted=True):
        self.client.send(Lease(until=lease_clock() + seconds, granted=granted))

    def order(self, command=None, *, env=None, **options):
        number = next(self._numbers)
        defaults = {"token": f"t{number}", "stop_grace": 60, "pause_mode": "auto", "max_log": 10**8}
        env = {"SHARED": str(self.shared), **(env or {})}
        return Start(
            run=number, attempt=1, task="task", command=command, env=env, **defaults | options
        )

    def start(self, command=None, **options):
        order = self.order(command, **options)
        self.client.send(order)
        return order.token

    def run(self, command=None, **options):
        return self.ended(self.start(command, **options))

    def output_of(self, command=None, **options):
        ended = self.run(command, **options)
        assert ended.exit_code == 0, (ended, self.log(ended.token))
        return self.log(ended.token)

    def script(self, name, content, **options):
        content = content.encode() if isinstance(content, str) else content
        checksum = sha256(content).hexdigest()
        path = self.folder.parent / checksum
        path.write_bytes(content)
        return ScriptFile(path=str(path), name=name, checksum=checksum, **options)

    def want(self, token, state):
        self.client.send(Want(token=token, state=state))

    def heard(self, kind, token=None):
        try:
            self.reports += self.client.receive()
        except RunnerGone:
            self.gone = True
        of_kind = [report for report in self.reports if isinstance(report, kind)]
        return [report for report in of_kind if token is None or report.token == token]

    def ended(self, token):
        return wait_until(lambda: self.heard(Ended, token), f"{token} to end", timeout=60)[0]

    def status(self, token, **expected):
        def latest_if_expected():
            for status in self.heard(Status, token)[-1:]:
                if all(getattr(status, name) == value for name, value in expected.items()):
                    return status
            return None

        return wait_until(latest_if_expected, f"{token} to have {expected}")

    def journal(self):
        return JournalReader(self.folder).read(Position(0, 0), 10**9)[0]

    def outputs(self, token):
        return [e for e in self.journal() if isinstance(e, Output) and e.token == token]

    def log(self, token, stream=None):
        return "".join(e.text for e in self.outputs(token) if stream in (None, e.stream))

    def wait_for_log(self, token, text):
        wait_until(lambda: text in self.log(token), f"{text!r} in the log of {token}")

    def wait_for_exit(self):
        wait_until(lambda: not is_alive(self.runner), "the runner to exit")

    def kill_runner_and_spawner(self):
        """Leave nobody to clear up."""
        self.runner.suspend()
        wait_until(lambda: self.runner.status() == psutil.STATUS_STOPPED, "the runner to stop")
        self.spawner().kill()
        self.client.kill()

    def spawner(self):
        [spawner] = [p for p in self.runner.children() if "runner.spawner" in str(p.cmdline())]
        return spawner

    def task_processes(self):
        """Found by the environment, so not by any means that the runner uses."""
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("SHARED") == str(self.shared)
        ]

    def sleepers(self, count):
        """Wait for this many `sleep` processes of tasks, and return them."""

        def found():
            with suppress(psutil.Error):
                sleepers = [p for p in self.task_processes() if p.name() == "sleep"]
                return len(sleepers) == count and sleepers
            return None

        return wait_until(found, f"{count} sleeping processes")

    def beats(self):
        path = self.shared / "beats"
        return path.stat().st_size if path.exists() else 0

    def wait_for_beats(self):
        before = self.beats()
        wait_until(lambda: self.beats() > before + 1, "the task to execute")

    def stands_still(self):
        before = self.beats()
        pass_time(0.4)
        return self.beats() == before

    def wait_for_stillness(self):
        wait_until(self.stands_still, "the task to stand still")


def pass_time(seconds):
    """For showing that something does not happen."""
    until = lease_clock() + seconds
    wait_until(lambda: lease_clock() > until, "time to pass")


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def temporary_node(use_cgroups=True):
    # Not under pytest's own temporary folder, which a task's user cannot enter.
    root = Path(tempfile.mkdtemp(prefix="runner-test-", dir="/tmp"))
    root.chmod(0o755)
    node = Node(root, use_cgroups)
    try:
        yield node
    finally:
        if node.client:
            if not is_alive(node.runner) and (node.folder / "runner.json").read_text().strip():
                node.attach(lease=None)  # Its successor clears up after a killed runner.
            with suppress(psutil.NoSuchProcess):
                node.runner.resume()
                node.client.send(Shutdown())
                node.runner.terminate()
            node.wait_for_exit()
            node.client.close()
        lines = [line for log in root.rglob("runner.log") for line in log.read_text().splitlines()]
        complaints = [line for line in lines if " WARNING runner run=" not in line]
        shutil.rmtree(root)
    assert not any(complaints), complaints
    assert not node.task_processes()


def shorten(monkeypatch, module, constant, seconds):
    """Change a long wait in the runners that start from now on."""
    real = client.lean_python
    patch = f"import trigger.runner.{module} as module; module.{constant} = {seconds}; from "
    monkeypatch.setattr(
        client, "lean_python", lambda *args: [word.replace("from ", patch) for word in real(*args)]
    )


def in_namespaces(*options):
    """The words that run a command in new namespaces, whoever runs the tests."""
    return ["unshare", *([] if os.geteuid() == 0 else ["--map-current-user"]), *options]


needs_root = pytest.mark.skipif(
    not client.isolates_tasks(), reason="Only root can run tasks as several users"
)
