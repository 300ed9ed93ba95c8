"""What Tickwork's user of Redis must be allowed, and finding out what it is not."""

from typing import Any

import redis
from redis.exceptions import NoPermissionError

from tickwork.core.cluster.notifications import CHANNEL

KEYS = "tickwork:*"
_KEY = "tickwork:doctor"
# With arguments, as Redis counts them before it looks at permissions.
_COMMANDS = {
    "brpop": (_KEY, 1),
    "del": (_KEY,),
    "eval": ("return", 0),
    "get": (_KEY,),
    "hgetall": (_KEY,),
    "hmget": (_KEY, "field"),
    "hset": (_KEY, "field", 1),
    "hsetnx": (_KEY, "field", 1),
    "info": (),
    "lpush": (_KEY, 1),
    "ltrim": (_KEY, 0, 1),
    "pexpire": (_KEY, 1),
    "ping": (),
    "publish": (CHANNEL, ""),
    "set": (_KEY, 1),
    "subscribe": (CHANNEL,),
    "time": (),
    # The rest is for the queue of `tickwork worker`.
    "evalsha": ("0" * 40, 0),
    "hdel": (_KEY, "field"),
    "hget": (_KEY, "field"),
    "llen": (_KEY,),
    "rpush": (_KEY, 1),
    "sadd": (_KEY, 1),
    "script|load": ("return",),
    "smembers": (_KEY,),
    "unwatch": (),
    "watch": (_KEY,),
    "zadd": (_KEY, 1, 1),
    "zrange": (_KEY, 0, 1),
    "zrem": (_KEY, 1),
}


def missing_rules(client: redis.Redis) -> list[str]:
    """The ACL rules that the user lacks, such as `+eval`.

    Redis checks a command's permissions as it queues it in a transaction. This one is never
    executed, so nothing changes, and the user needs no right to `ACL` itself.
    """
    connection: Any = client.connection_pool.get_connection()

    def refusal(*command: object) -> str:
        connection.send_command(*command)
        try:
            connection.read_response()
        except redis.ResponseError as error:
            is_refusal = isinstance(error, NoPermissionError) or "NOPERM" in str(error)
            return str(error) if is_refusal else ""
        return ""

    try:
        if refusal("MULTI"):
            return ["+multi"]  # What follows would be executed.
        missing = ["+exec"] if refusal("EXEC") else []
        refusal("MULTI")
        for name, arguments in _COMMANDS.items():
            if why := refusal(*name.split("|"), *arguments):
                missing.append(_rule(name, arguments, why))
        return list(dict.fromkeys(missing))
    finally:
        connection.disconnect()
        client.connection_pool.release(connection)


def _rule(name: str, arguments: tuple[object, ...], refusal: str) -> str:
    if "permissions to run" in refusal:
        return f"+{name}"
    return f"&{CHANNEL}" if CHANNEL in arguments else f"~{KEYS}"
