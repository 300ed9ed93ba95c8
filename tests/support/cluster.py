"""Real roles, each a process of the `tickwork` command, on the test's own database."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.support.proxy import Proxy
from tests.support.waiting import wait_until

MARKER = "TEST_CLUSTER"
# Short enough to wait for, and long enough for a busy machine.
QUICK = {"TICKWORK_HEARTBEAT": "0.5", "TICKWORK_LEASE": "4", "TICKWORK_MAX_SILENCE": "60"}


def tickwork(*arguments):
    return [sys.executable, "-P", "-m", "tickwork.cli", *map(str, arguments)]


class Role:
    def __init__(self, command, env, log):
        self.command, self.env, self.log = command, env, log
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text()

    def send(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait(self):
        return self.process.wait(timeout=60)

    def await_line(self, text, times=1):
        wait_until(lambda: self.output.count(text) >= times, f"{text!r} in {self.log}")


class Cluster:
    """Starts roles, and in the end kills them and all that they started."""

    def __init__(self, folder, timing=QUICK):
        self.folder = Path(folder)
        self.settings = dict(timing)
        self.roles = []
        self._exits = ExitStack()
        # Where tasks leave their evidence: under root they run as nobody.
        self.shared = Path(tempfile.mkdtemp(prefix="tickwork-evidence-"))
        self.shared.chmod(0o777)
        self._exits.callback(shutil.rmtree, self.shared)
        self._home = Path(os.environ["TICKWORK_HOME"])

    def start(self, *arguments, wrapper=(), **env):
        log = self.folder / f"{len(self.roles)}-{arguments[0]}.log"
        env = {**os.environ, **self.settings, **env}
        self.roles.append(Role([*wrapper, *tickwork(*arguments)], env, log))
        return self.roles[-1]

    def node_flags(self, name):
        # Every task carries the marker, so that a stray one can be found.
        env_file = self.folder / "marker.env"
        env_file.write_text(f"{MARKER}={self.shared}\n")
        return f"--name={name}", f"--env-file={env_file}"

    def trigger(self, name="node-1", *flags, joined=True, **options):
        role = self.start("trigger", *self.node_flags(name), *flags, **options)
        if joined:
            role.await_line("has joined")
        return role

    def monitor(self, **options):
        role = self.start("monitor", **options)
        role.await_line("is watching")
        return role

    def proxy(self, url):
        return self._exits.enter_context(Proxy(url))

    def task_processes(self, run=None, attempt=None):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                env = process.environ()
                is_ours = env.get(MARKER) == str(self.shared)
                wanted = {"TICKWORK_RUN_ID": run and run.pk, "TICKWORK_ATTEMPT": attempt}
                if is_ours and all(env[name] == str(n) for name, n in wanted.items() if n):
                    found.append(process)
        return found

    def runners(self, name=""):
        """The runner processes of this node, or of every node."""
        folder = str(self._home / "nodes" / name)
        found = [
            process
            for process in psutil.process_iter(["cmdline"])
            if any(word.startswith(folder) for word in process.info["cmdline"] or [])
        ]
        return sorted(found, key=lambda process: process.pid)

    def runner(self, name):
        return self.runners(name)[0]

    def lines(self, file_name):
        """The whole lines that tasks have written to this file of the shared folder."""
        path = self.shared / file_name
        return path.read_text().split("\n")[:-1] if path.exists() else []

    def close(self):
        for role in self.roles:
            role.kill()
        for runner in self.runners():
            with suppress(psutil.Error):
                runner.terminate()
                runner.resume()
        try:
            wait_until(lambda: not self.runners(), "the runners to exit")
        finally:
            for process in self.runners() + self.task_processes():
                with suppress(psutil.Error):
                    process.kill()
            self._exits.close()
            shutil.rmtree(self._home / "nodes", ignore_errors=True)
