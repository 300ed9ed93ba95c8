"""A Redis and its replica."""

from pathlib import Path
from typing import Any

import redis

from tests.support.servers import HOST, RedisServer, free_port
from tests.support.waiting import wait_until


class Redis(RedisServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, ["--repl-diskless-sync-delay", "0"])

    def command(self, *words: object) -> Any:
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*words)

    def follow(self, primary: "Redis") -> None:
        self.command("REPLICAOF", HOST, primary.port)

    def fall_behind(self) -> None:
        """It keeps what it has, and follows an address at which nobody listens."""
        self.command("REPLICAOF", HOST, free_port())

    def promote(self) -> None:
        self.command("REPLICAOF", "NO", "ONE")

    def offset(self) -> int:
        return int(self.command("INFO")["master_repl_offset"])

    def await_copy(self) -> None:
        wait_until(
            lambda: self.command("INFO")["master_link_status"] == "up",
            f"Redis's replica to connect; see {self.log}",
        )


class Redises:
    def __init__(self, scratch: Path) -> None:
        self.primary, self.replica = (Redis(scratch / f"redis-{n}").start() for n in (1, 2))
        self.replica.follow(self.primary)

    def promote(self) -> None:
        self.replica.promote()
        self.primary, self.replica = self.replica, self.primary
