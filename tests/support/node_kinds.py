"""Real agents on the test's own database, for the fixture `start_node`."""

import os
import shutil
import signal
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support import plain_http
from tests.support.cluster import QUICK, Role, tickwork
from tests.support.pythons import OLDEST_FOR_AGENTS, python_of
from tests.support.remote import join_token
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until
from tickwork.common import data_folder


class AgentsWeb:
    """A web node on the tests' database, and the `agent.pyz` that it serves."""

    def __init__(self, folder):
        bind = f"{HOST}:{free_port()}"
        self.url, self._program = f"http://{bind}", folder / "agent.pyz"
        # It outlives the test that starts it, and that one's Redis.
        env = {**os.environ, "TICKWORK_REDIS_URL": ""}
        env["TICKWORK_AGENT_LEASE"] = QUICK["TICKWORK_LEASE"]
        self.role = Role(tickwork("web", f"--bind={bind}", "--workers=1"), env, folder / "web.log")

    def download(self):
        def fetch():
            with suppress(httpx.TransportError):
                return plain_http.request("GET", f"{self.url}/agent.pyz").raise_for_status().content

        self._program.write_bytes(wait_until(fetch, "the web node", timeout=120))

    def start_agent(self, cluster, name="node-1", *flags, joined=True, wrapper=(), is_bare=True):
        """As `Cluster.trigger`. It is given neither the database nor the key."""
        python = [python_of(OLDEST_FOR_AGENTS), "-S"] if is_bare else [sys.executable]
        groups = [flag.partition("=")[2] for flag in flags if flag.startswith("--group=")]
        command = [
            *wrapper,
            *(*python, str(self._program), f"--url={self.url}"),
            f"--join-token={join_token(groups or ['default'], name=name)}",
            *cluster.node_flags(name),
            *(flag for flag in flags if not flag.startswith("--group=")),
        ]
        env = {variable: os.environ[variable] for variable in ("PATH", "TICKWORK_HOME")}
        cluster.roles.append(role := Role(command, env, cluster.folder / f"agent-{name}.log"))
        if joined:
            role.await_line("has joined")
        return role


@contextmanager
def serving_agents():
    folder = Path(tempfile.mkdtemp(prefix="tickwork-web-"))
    web = AgentsWeb(folder)
    try:
        web.download()
        yield web
        web.role.send(signal.SIGTERM)  # So that it leaves no row for a later test to find.
        web.role.wait()
        assert "Traceback" not in web.role.output, web.role.output
    finally:
        web.role.kill()
        shutil.rmtree(folder)
        shutil.rmtree(data_folder.path() / data_folder.AGENT_CODE, ignore_errors=True)
