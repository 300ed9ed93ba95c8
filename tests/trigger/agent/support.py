"""A machine that has only Python and a downloaded `agent.pyz`."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.cluster import Role
from tests.support.pythons import OLDEST_FOR_AGENTS, python_of
from tests.support.waiting import wait_until


class Machine:
    def __init__(self, program, python=None, wrapper=()):
        # Not under pytest's own temporary folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="tickwork-machine-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.home, self.file = self.folder / "home", self.folder / "downloads" / "agent.pyz"
        self.file.parent.mkdir()
        self.file.write_bytes(program)
        self.env = {"PATH": os.environ["PATH"], "TICKWORK_HOME": str(self.home)}
        self.env["TICKWORK_CACHE_DIR"] = str(self.folder / "caches")
        self._command = [*wrapper, python or python_of(OLDEST_FOR_AGENTS), "-S", str(self.file)]
        self._starts = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        # The agent first, or it would start another runner.
        found = self.processes()
        for module in ("trigger.agent.main", "trigger.runner.main"):
            with suppress(psutil.Error):
                for process in found.get(module, []):
                    process.terminate() if "runner" in module else process.kill()
        wait_until(lambda: not self.processes(), "the runner to exit")
        logs = "".join(log.read_text() for log in self.folder.rglob("*.log"))
        shutil.rmtree(self.folder)
        assert "Traceback" not in logs, logs

    def start(self, *flags, **env):
        self._starts += 1
        log = self.folder / f"agent-{self._starts}.log"
        agent = Role([*self._command, *flags], self.env | env, log)
        wait_until(
            lambda: "has joined" in agent.output or agent.process.poll() is not None, "the agent"
        )
        assert "has joined" in agent.output, agent.output
        return agent

    def refusal(self, *flags, **env):
        """The one line with which it ends."""
        done = subprocess.run(
            [*self._command, *flags], env=self.env | env, capture_output=True, text=True, timeout=60
        )
        assert (done.returncode != 0, done.stdout) == (True, "")
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr.strip()

    def processes(self):
        """Those that run from this machine's code, by the module that each was started with."""
        found = {}
        for process in psutil.process_iter(["cmdline"]):
            command = " ".join(process.info["cmdline"] or [])
            if f"sys.path.append('{self.home}/" in command:
                module = command.partition("; from ")[2].split()[0]
                found.setdefault(module, []).append(process)
        return found

    def files_with(self, text):
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        return [path for path in files if text.encode() in path.read_bytes()]
