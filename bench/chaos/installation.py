"""The cluster under test: its two stores, and its seven roles, and two agents."""

import os
import secrets
import subprocess
from pathlib import Path

import httpx

from bench.chaos import plan
from bench.chaos.evidence import Evidence
from bench.chaos.front import Front
from bench.chaos.members import Agent, Member, Node, Web
from bench.chaos.sandbox import mount_tmpfs
from tests.support.cluster import tickwork
from tests.support.servers import HOST, DatabaseServer, RedisServer

# For quick starts. What a commit promises is left as it comes.
SERVER_OPTIONS = ["--performance-schema=OFF", "--skip-log-bin", "--innodb-buffer-pool-size=64M"]


class Installation:
    def __init__(self, folder: Path, database: str, evidence: Evidence) -> None:
        self.evidence = evidence
        self._folder = folder
        self._scratch = scratch = mount_tmpfs(folder / "scratch", megabytes=2048)
        self.database = DatabaseServer(database, scratch / database, SERVER_OPTIONS)
        self.database.log = folder / "database.txt"
        self.database.start()
        self.database_url: str = self.database.create_database("tickwork")
        self.redis = RedisServer(scratch / "redis").start()
        env = {
            **os.environ,
            "TMPDIR": str(scratch),
            "TICKWORK_HOME": str(scratch / "home"),
            "TICKWORK_DATABASE_URL": self.database_url,
            "TICKWORK_REDIS_URL": self.redis.url,
            "TICKWORK_SECRET_KEY": secrets.token_urlsafe(48),
        }
        subprocess.check_output(tickwork("migrate"), env=env)
        self.agents: dict[str, Agent] = {}
        self.nodes = {name: Node(name, folder, env, evidence) for name in plan.TRIGGERS}
        self.webs = {name: Web(name, folder, env, evidence) for name in plan.WEBS}
        monitors = {name: Member(name, folder, env, evidence) for name in plan.MONITORS}
        self.members: dict[str, Member] = {**self.nodes, **monitors, **self.webs}
        create_token = tickwork("token", "create", "chaos", "--superuser")
        self.token = subprocess.check_output(create_token, env=env, text=True).strip()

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

    def tend(self) -> None:
        for member in self.members.values():
            member.tend()

    def is_up(self) -> bool:
        return all(member.is_up for member in self.members.values())

    def logs(self) -> dict[str, str]:
        files = {name: member.role.log for name, member in self.members.items()}
        for name, node in self.nodes.items():
            files[f"{name}'s runner"] = node.folder / "runner.log"
        return {name: file.read_text(errors="replace") for name, file in files.items()}
