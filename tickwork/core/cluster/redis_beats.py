"""The triggers' second heartbeat, which carries their leases through a database outage.

All the beats share one hash with a random epoch, so a flush or an eviction cannot take a beat away
without the watcher noticing that the epoch has changed.
"""

import secrets
from dataclasses import dataclass

import redis

from tickwork.core.cluster.redis_link import RedisLink

KEY = "tickwork:beats"
_EPOCH = ":epoch"  # No node can have this name.


@dataclass(frozen=True)
class Beats:
    server_id: str
    values: dict[str, str]

    def of(self, node_name: str) -> tuple[str, str]:
        """A value that changes whenever the node beats, or its beat may have been lost."""
        return self.values[_EPOCH], self.values.get(node_name, "")


def send(link: RedisLink, node_name: str) -> str:
    """Beat; return the id of the server that took it, or nothing if none did."""

    def call(client: redis.Redis) -> str:
        together = client.pipeline()
        together.hset(KEY, node_name, secrets.token_hex(8))
        together.info("server")
        return str(together.execute()[-1].get("run_id", ""))

    return link.ask(call) or ""


def read(link: RedisLink) -> Beats | None:
    def call(client: redis.Redis) -> Beats:
        together = client.pipeline()
        together.hsetnx(KEY, _EPOCH, secrets.token_hex(8))
        together.hgetall(KEY)
        together.info("server")
        _, values, server = together.execute()
        return Beats(str(server.get("run_id", "")), values)

    return link.ask(call)
