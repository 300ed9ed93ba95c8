"""The cluster under test: its two stores, and its seven roles."""

import os
import secrets
import subprocess
from pathlib import Path

from bench.chaos import plan
from bench.chaos.evidence import Evidence
from bench.chaos.members import Member, Trigger, Web
from bench.chaos.sandbox import mount_tmpfs
from tests.support.cluster import tickwork
from tests.support.servers import DatabaseServer, RedisServer

# For quick starts. What a commit promises is left as it comes.
SERVER_OPTIONS = ["--performance-schema=OFF", "--skip-log-bin", "--innodb-buffer-pool-size=64M"]


class Installation:
    def __init__(self, folder: Path, database: str, evidence: Evidence) -> None:
        scratch = mount_tmpfs(folder / "scratch", megabytes=2048)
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
        self.triggers = {name: Trigger(name, folder, env, evidence) for name in plan.TRIGGERS}
        self.webs = {name: Web(name, folder, env, evidence) for name in plan.WEBS}
        monitors = {name: Member(name, folder, env, evidence) for name in plan.MONITORS}
        self.members: dict[str, Member] = {**self.triggers, **monitors, **self.webs}
        create_token = tickwork("token", "create", "chaos", "--superuser")
        self.token = subprocess.check_output(create_token, env=env, text=True).strip()

    def tend(self) -> None:
        for member in self.members.values():
            member.tend()

    def is_up(self) -> bool:
        return all(member.is_up for member in self.members.values())

    def logs(self) -> dict[str, str]:
        files = {name: member.role.log for name, member in self.members.items()}
        for name, trigger in self.triggers.items():
            files[f"{name}'s runner"] = trigger.folder / "runner.log"
        return {name: file.read_text(errors="replace") for name, file in files.items()}
