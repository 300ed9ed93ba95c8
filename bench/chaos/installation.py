"""The cluster under test: its stores, its seven roles, and two agents."""

import os
import secrets
import subprocess
from pathlib import Path

import httpx

from bench.chaos import plan
from bench.chaos.databases import Databases
from bench.chaos.evidence import Evidence
from bench.chaos.front import Front
from bench.chaos.members import Agent, Member, Node, Web
from bench.chaos.redises import Redises
from bench.chaos.sandbox import Setup, mount_tmpfs
from tests.support import s3
from tests.support.cluster import tickwork
from tests.support.proxy import Proxy
from tests.support.servers import HOST

BUCKET = "chaos"


class Installation:
    def __init__(self, folder: Path, setup: Setup, evidence: Evidence) -> None:
        self.evidence = evidence
        self._folder = folder
        self._scratch = scratch = mount_tmpfs(folder / "scratch", megabytes=4096)
        self.databases = Databases(setup.database, scratch, folder)
        self.redises = Redises(scratch)
        self._env = {
            **os.environ,
            **s3.ISOLATED,
            **(self._start_bucket() if setup.has_bucket else {}),
            "TMPDIR": str(scratch),
            "TICKWORK_HOME": str(scratch / "home"),
            "TICKWORK_DATABASE_URL": self.databases.url,
            "TICKWORK_REDIS_URL": self.redises.primary.url,
            "TICKWORK_SECRET_KEY": secrets.token_urlsafe(48),
        }
        release = setup.release_env()
        self.databases.start(prepare=lambda: self.command("migrate", **release))
        self.token = self.command("token", "create", "chaos", "--superuser", **release).strip()
        alike = folder, self._env, evidence, release
        self.agents: dict[str, Agent] = {}
        self.nodes = {name: Node(name, *alike) for name in plan.TRIGGERS}
        self.webs = {name: Web(name, *alike) for name in plan.WEBS}
        monitors = {name: Member(name, *alike) for name in plan.MONITORS}
        self.members: dict[str, Member] = {**self.nodes, **monitors, **self.webs}

    def _start_bucket(self) -> dict[str, str]:
        self.bucket = s3.S3Server(self._scratch / "bucket").start()
        self.bucket.client().create_bucket(Bucket=BUCKET)
        self.bucket_link = Proxy(self.bucket.endpoint)
        return {"TICKWORK_STORAGE_URL": self.bucket.url(BUCKET, self.bucket_link.url)}

    def command(self, *arguments: str, **more_env: str) -> str:
        return subprocess.check_output(tickwork(*arguments), env=self._env | more_env, text=True)

    def add_agents(self, join_token: str) -> None:
        ports = [web.port for web in self.webs.values()]
        answer = httpx.get(f"http://{HOST}:{ports[0]}/agent.pyz", trust_env=False, timeout=60)
        program = self._folder / "agent.pyz"
        program.write_bytes(answer.raise_for_status().content)
        env = {
            "PATH": os.environ["PATH"],
            "TMPDIR": str(self._scratch),
            "TICKWORK_JOIN_TOKEN": join_token,
        }
        for name in plan.AGENTS:
            self.agents[name] = Agent(name, program, Front(ports), env, self.evidence)
        self.nodes |= self.agents
        self.members = self.members | self.agents  # A new one, as another thread tends them.

    def move_addresses(self) -> None:
        """New connections reach each store's primary. Those that are open stay where they are."""
        for name in plan.ROLES:
            links = self.members[name].links
            links["database"].target_port = self.databases.primary.port
            links["redis"].target_port = self.redises.primary.port

    def tend(self) -> None:
        for member in self.members.values():
            member.tend()

    def is_up(self) -> bool:
        return all(member.is_up for member in self.members.values())

    def has_unsent_artifacts(self) -> bool:
        return any(any(node.folder.glob("artifacts/*")) for node in self.nodes.values())

    def logs(self) -> dict[str, str]:
        files = {name: member.role.log for name, member in self.members.items()}
        for name, node in self.nodes.items():
            files[f"{name}'s runner"] = node.folder / "runner.log"
        return {name: file.read_text(errors="replace") for name, file in files.items()}
