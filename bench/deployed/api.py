"""An installation in the machine, through its REST API."""

import json
import secrets
from dataclasses import dataclass
from typing import Any

from bench.deployed.machine import Machine

Json = dict[str, Any]
SUCCEEDED = ("succeeded", "exit_code")  # An attempt's state and cause.


@dataclass
class Site:
    machine: Machine
    url: str
    token: str

    def text(self, method: str, path: str, body: str | None = None) -> str:
        headers = {"Authorization": f"Bearer {self.token}"}
        status, text = self.machine.http(method, f"{self.url}/api/v1{path}", headers, body)
        assert 200 <= status < 300, f"{method} {path}: {status} {text}"
        return text

    def call(self, method: str, path: str, **body: object) -> Json:
        return dict(json.loads(self.text(method, path, json.dumps(body) if body else None) or "{}"))

    def await_console(self) -> None:
        def answers() -> bool:
            return self.machine.http("GET", f"{self.url}/healthz")[0] == 200

        self.machine.wait_until(answers, "the console", 300)

    def nodes(self) -> dict[str, Json]:
        return {node["name"]: node for node in self.call("GET", "/nodes")["items"]}

    def await_node(self, name: str, other_than: int | None = None) -> Json:
        """Until it is alive, and not the process of this number."""

        def alive() -> Json | None:
            node = self.nodes().get(name)
            return node if node and node["state"] == "alive" and node["pid"] != other_than else None

        return self.machine.wait_until(alive, f"the node {name}", 180)

    def runs_of(self, task: str) -> list[Json]:
        """Oldest first."""
        page = self.call("GET", f"/projects/default/runs?task={task}&limit=1000")
        return list(page["items"][::-1])

    def submit(self, command: str | None = None, project: str = "default", **fields: Any) -> "Run":
        body = fields | ({"command": command} if command else {})
        return Run(self, self.call("POST", f"/projects/{project}/runs", **body)["id"])

    def begin(self, command: str, **fields: Any) -> "Run":
        """A run that has printed something."""
        run = self.submit(command, **fields)
        run.await_output()
        return run

    def output(self, command: str | None = None, **fields: Any) -> str:
        return self.submit(command, **fields).await_success()

    def count(self, **fields: Any) -> "Counter":
        return Counter(self, **fields)


@dataclass
class Run:
    site: Site
    id: int

    def get(self) -> Json:
        return self.site.call("GET", f"/runs/{self.id}")

    def log(self, attempt: int | str = "") -> str:
        return self.site.text("GET", f"/runs/{self.id}/log?attempt={attempt}").strip()

    def send(self, signal: str) -> None:
        self.site.call("POST", f"/runs/{self.id}/{signal}")

    def await_output(self, text: str = "") -> str:
        def printed() -> str | None:
            return log if text in (log := self.log()) else None

        return self.site.machine.wait_until(printed, f"run {self.id} to print {text!r}")

    def await_end(self) -> Json:
        def ended() -> Json | None:
            return run if (run := self.get())["log_complete"] else None

        return self.site.machine.wait_until(ended, f"the end of run {self.id}", 120)

    def await_attempts(self) -> list[tuple[str, str | None]]:
        """The state and the cause of each, once the run has ended."""
        self.site.machine.wait_until(lambda: self.get()["finished_at"], f"run {self.id}", 120)
        return [(attempt["state"], attempt["cause"]) for attempt in self.get()["attempts"]]

    def await_success(self) -> str:
        """Its log."""
        run, log = self.await_end(), self.log()
        assert run["state"] == "succeeded", f"{run['state']}: {run['reason']}\n{log}"
        return log


class Counter:
    """A job that prints a number a second until it is let go, so that a gap or a repeat shows."""

    def __init__(self, site: Site, **fields: Any) -> None:
        self.gate = f"/var/tmp/gate-{secrets.token_hex(4)}"
        loop = f"until [ -e {self.gate} ]; do echo $((n += 1)); sleep 1 || exit; done; echo end"
        self.run = site.begin(loop, retries=1, **fields)

    def let_go(self) -> None:
        self.run.site.machine.sh(f"touch {self.gate}")

    def assert_undisturbed(self) -> None:
        self.let_go()
        *numbers, last = self.run.await_success().split()
        assert self.run.await_attempts() == [SUCCEEDED]
        assert (numbers, last) == ([str(n + 1) for n in range(len(numbers))], "end")
