"""`tickwork up`, embedded, as a user meets it: through its command and its API."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from functools import cached_property

import psutil

from tests.support import migrated, plain_http
from tests.support.cluster import Role, tickwork
from tests.support.servers import free_port
from tests.support.waiting import wait_until
from tickwork.common import node_settings


def plain_env(folder, **settings):
    """An environment that knows neither the tests' database nor this checkout."""
    ours = ("TICKWORK_", "DJANGO_", "PYTHONPATH")
    env = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
    env["TICKWORK_CACHE_DIR"] = str(node_settings.caches())
    return {**env, "TICKWORK_HOME": str(folder / "home"), **settings}


class Up:
    """It finds its tables made, unless `from_nothing`, or it is another program or database."""

    def __init__(self, folder, *flags, program=None, settings=None, wrapper=(), from_nothing=False):
        self.bind = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.bind}"
        self.env = plain_env(folder, **(settings or {}))
        home = folder / "home"
        is_usual = self.env["TICKWORK_HOME"] == str(home) and "--demo" not in flags
        is_other = program or "TICKWORK_DATABASE_URL" in self.env
        if is_usual and not (from_nothing or is_other or home.exists()):
            migrated.copy_sqlite(home)
        self._orphans = []
        if not program and "PYTHONPATH" in os.environ:
            self.env.setdefault("PYTHONPATH", os.environ["PYTHONPATH"])
        self._program = [*wrapper, *([program] if program else tickwork())]
        command = [*self._program, "up", f"--bind={self.bind}", *flags]
        self.role = Role(command, self.env, folder / "up.log")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        started = self.processes() + self._orphans
        # The first signal drains, and the second stops what still runs.
        self.role.send(signal.SIGINT)
        self.role.send(signal.SIGTERM)
        try:
            self.role.wait()
        finally:
            self.role.kill()
            for process in started:
                with suppress(psutil.Error):
                    process.kill()
        assert "Traceback" not in self.role.output, self.role.output

    def kill(self):
        """Kill `up` alone. What outlives it is ended on exit."""
        self._orphans += self.processes()
        self.role.kill()

    def await_admin_link(self):
        def is_settled():
            return "/setup/" in self.role.output or self.role.process.poll() is not None

        # It migrates and starts three roles first, which a loaded machine is slow to do.
        wait_until(is_settled, f"the link in {self.role.log}", timeout=120)
        assert "/setup/" in self.role.output, self.role.output
        return re.search(r"http\S+/setup/\S+", self.role.output)[0]

    def processes(self):
        if self.role.process.poll() is not None:
            return []
        return psutil.Process(self.role.process.pid).children(recursive=True)

    def command(self, *arguments):
        return subprocess.run(
            [*self._program, *arguments], env=self.env, capture_output=True, text=True, timeout=60
        )

    @cached_property
    def token(self):
        self.await_admin_link()
        return self.command("token", "create", "tests", "--superuser").stdout.removesuffix("\n")

    def api(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"{self.url}/api/v1{path}"
        return plain_http.request(method, url, headers=headers, **options).raise_for_status()

    def start_run(self, name, **task):
        self.api("PUT", f"/projects/default/tasks/{name}", json=task)
        return self.api("POST", f"/projects/default/tasks/{name}/runs").json()["id"]

    def await_output(self, run_id, text):
        log = f"/runs/{run_id}/log"
        wait_until(lambda: text in self.api("GET", log).text, f"{text!r} in {log}")
