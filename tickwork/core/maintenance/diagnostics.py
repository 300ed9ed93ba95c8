"""The checks of `tickwork doctor`. None of them changes anything."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

import redis
from django import db
from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from tickwork.common import data_folder
from tickwork.common.errors import Damaged
from tickwork.common.words import count_of, roughly
from tickwork.core.cluster import redis_acl, redis_link, services, shards
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db import database
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import holiday_coverage
from tickwork.core.models import Blob, Node, NodeState, Role, Stage, Task
from tickwork.core.planning import hold
from tickwork.core.reports import diagnosis
from tickwork.core.sql import backlog
from tickwork.core.store import bucket, moving
from tickwork.spec.resources import NOTHING

CLOCK_TOLERANCE = 2.0
MOST_NAMED = 3
UP_IS_RUNNING = "`tickwork up` is running, and restarts a role that ends. Its log says why."


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    message: str
    remedy: str | None = None


def examine(*, is_up_running: bool = False) -> Iterator[Finding]:
    _set_deadline()
    yield (disk := _disk())
    try:
        yield from _examine(is_up_running, is_disk_full=disk.status == "failed")
    except db.Error as error:
        yield Finding("database", "failed", database.explain(error), _database_remedy(error))
        yield from _skipped("migrations", "shard", "clocks", "roles", "groups")
        yield _redis([])


def _disk() -> Finding:
    folder = data_folder.path()
    if data_folder.is_full(folder):
        remedy = "Free room on it, or enlarge it. Nothing needs a restart."
        return Finding("disk", "failed", f"The disk of the data folder {folder} is full.", remedy)
    return Finding("disk", "ok", f"The disk of the data folder {folder} has room.")


def _database_remedy(error: db.Error) -> str:
    if database.is_disk_full(error):
        return "Free room on that disk."
    if isinstance(error, db.NotSupportedError):
        return "Upgrade the server."
    if connection.vendor == "mysql":
        return "Start the server, or correct TICKWORK_DATABASE_URL."
    return "Check the file's owner and its disk, or restore it from a backup."


def _set_deadline() -> None:
    # Not a role's deadlines: those have the server hang up while many tasks are being checked.
    if connection.vendor == "mysql":
        connection.settings_dict["OPTIONS"].update(read_timeout=database.CALL_DEADLINE)
        connection.close()


def _examine(is_up_running: bool, *, is_disk_full: bool) -> Iterator[Finding]:
    name = connection.settings_dict["NAME"]
    if connection.vendor != "mysql" and not Path(name).exists():
        remedy = (
            "Run `tickwork up`, or set TICKWORK_HOME or TICKWORK_DATABASE_URL as your nodes do."
        )
        yield Finding("database", "failed", f"There is no database at {name}.", remedy)
        yield from _skipped("migrations", "shard", "clocks", "roles", "groups")
        yield _redis([])
        return
    yield _database()
    yield (tables := _migrations())
    if tables.status == "failed":
        yield from (*_skipped("shard"), _clocks([]), *_skipped("roles", "groups"), _redis([]))
        return
    yield _shard()
    nodes = list(Node.objects.order_by("name"))
    now = database_now()
    live = [node for node in nodes if node.state == NodeState.ALIVE and not node.is_silent(now)]
    yield _clocks(live)
    if is_disk_full and connection.vendor != "mysql":
        why = "No role can record its heartbeat while the disk is full."
        yield from (Finding(check, "skipped", why) for check in ("roles", "groups"))
    else:
        yield from _roles(nodes, live, now, is_up_running)
        yield from _groups(now)
    yield from (Finding("holidays", *found) for found in holiday_coverage.findings(now))
    yield from _storage()
    yield _redis(live)


def _skipped(*checks: str) -> list[Finding]:
    return [Finding(check, "skipped", "This needs the database's tables.") for check in checks]


def _database() -> Finding:
    where = connection.settings_dict
    with connection.cursor() as cursor:
        if connection.vendor != "mysql":
            cursor.execute("SELECT COUNT(*) FROM sqlite_master")
            return Finding("database", "ok", f"SQLite at {where['NAME']} answers.")
        cursor.execute("SELECT VERSION(), @@read_only")
        version, is_read_only = cursor.fetchone()
    server = f"{database.address(where)} ({version})"
    if is_read_only not in (0, "OFF"):
        remedy = "Point TICKWORK_DATABASE_URL at the primary, or turn read_only off."
        return Finding("database", "failed", f"{server} is read-only.", remedy)
    return Finding("database", "ok", f"{server} answers.")


def _migrations() -> Finding:
    executor = MigrationExecutor(connection)
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        message = f"The tables lack {count_of(len(plan), 'migration')}."
        return Finding("migrations", "failed", message, "Run: tickwork migrate")
    if executor.loader.applied_migrations.keys() - executor.loader.disk_migrations.keys():
        message = "The tables have migrations that this version does not know."
        return Finding("migrations", "warning", message, "Upgrade Tickwork on this machine.")
    return Finding("migrations", "ok", "The tables are up to date.")


def _shard() -> Finding:
    if mismatch := shards.mismatch():
        message, _, remedy = mismatch.partition(". ")
        return Finding("shard", "failed", f"{message}.", remedy)
    return Finding("shard", "ok", f"This installation is shard {shards.current()}.")


def _clocks(live: list[Node]) -> Finding:
    before, now, after = time.time(), database_now(), time.time()
    remedy = "Run NTP (chrony or systemd-timesyncd) here and on the database's machine."
    latest_beat = max((node.beat_at for node in live), default=now)
    if (step := latest_beat - now).total_seconds() > CLOCK_TOLERANCE:
        message = f"The database's clock has gone back by {roughly(step)}."
        return Finding("clocks", "warning", message, remedy)
    # The database read its clock between these two, so a slow answer is not taken for a skew.
    ahead, behind = before - now.timestamp(), now.timestamp() - after
    if (skew := max(ahead, behind)) > CLOCK_TOLERANCE:
        way = "ahead of" if ahead > behind else "behind"
        message = (
            f"This machine's clock is {roughly(timedelta(seconds=skew))} {way} the database's, "
            "which schedules follow."
        )
        return Finding("clocks", "warning", message, remedy)
    return Finding("clocks", "ok", "This machine's clock agrees with the database's.")


def _roles(
    nodes: list[Node], live: list[Node], now: datetime, is_up_running: bool
) -> Iterator[Finding]:
    roles = [
        ("trigger", len(live), "nothing is planned or run"),
        ("monitor", services.live(Role.MONITOR, now).count(), "a crashed node goes unnoticed"),
        ("web", services.live(Role.WEB, now).count(), "there is no console or API"),
    ]
    for role, count, effect in roles:
        if not count:
            message = f"No {role} role is live, so {effect}."
            command = role if connection.vendor == "mysql" else "up"
            remedy = UP_IS_RUNNING if is_up_running else f"Run: tickwork {command}"
            yield Finding("roles", "failed", message, remedy)
    if all(count for _, count, _ in roles):
        yield Finding("roles", "ok", f"Live: {', '.join(f'{n} {role}' for role, n, _ in roles)}.")
    for node in nodes:
        if node.state == NodeState.CRASHED or node.is_silent(now):
            message = f"Node {node.name} has been silent for {roughly(now - node.beat_at)}."
            remedy = f"Start its {node.kind} on {node.host}, or dismiss its crash in the console."
            yield Finding("roles", "warning", message, remedy)
    if placed := hold.current():
        message = f"Nothing starts: {diagnosis.describe_hold(placed)}."
        yield Finding("roles", "warning", message, "Run: tickwork release")


def _groups(now: datetime) -> Iterator[Finding]:
    capacity = Capacity(now)
    stranded: defaultdict[str, list[Task]] = defaultdict(list)
    for task in Task.objects.existing().select_related("definition").order_by("name").iterator():
        for lack in diagnosis.lacks_of_nodes(task, capacity):
            stranded[lack].append(task)
    wishes = {
        (head.target, head.user, NOTHING, head.capability)
        for head in backlog.heads(stages=Stage.values)
    }
    queued = {capacity.lack_of_nodes(*wish) for wish in wishes} - {""}
    for lack in sorted(stranded.keys() | queued):
        names = [task.name for task in stranded[lack]]
        more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
        is_needed = lack in queued or not all(task.paused for task in stranded[lack])
        yield Finding(
            "groups",
            "failed" if is_needed else "warning",
            f"{', '.join(names[:MOST_NAMED]) or 'Queued runs'}{more} cannot run: {lack}.",
            "Start such a node (tickwork trigger --name N --group G --allow-user U), "
            "undrain one, or move the work.",
        )
    if not (stranded or queued):
        yield Finding("groups", "ok", "Every task has a live node that may run it.")


def _storage() -> Iterator[Finding]:
    """Nothing, for an installation that has no bucket."""
    newest = Blob.objects.exclude(bucket_key="").exclude(checksum=None).order_by("pk").last()
    if not (newest or bucket.is_set()):
        return
    try:
        address = bucket.check()
        if newest:
            bucket.get(newest.bucket_key, 0, 1)
    except (database.BucketOutage, Damaged) as error:
        remedy = "Start its server, or give every role the right TICKWORK_STORAGE_URL and keys."
        yield Finding("storage", "failed", str(error), remedy)
        return
    if files := moving.remaining()[0]:
        message = f"{address} answers, but the database still holds {count_of(files, 'file')}."
        yield Finding("storage", "warning", message, "Run: tickwork storage move")
    else:
        yield Finding("storage", "ok", f"{address} answers.")


def _redis(live: list[Node]) -> Finding:
    remedy = "Give every node the same TICKWORK_REDIS_URL."
    if not settings.TICKWORK_REDIS_URL:
        if any(node.redis_id for node in live):
            return Finding("redis", "warning", "Nodes use a Redis, but none is set here.", remedy)
        return Finding("redis", "ok", "None is set, and Tickwork works without.")
    try:
        with redis_link.connect(settings.TICKWORK_REDIS_URL) as client:
            if missing := redis_acl.missing_rules(client):
                rules = " ".join(missing)
                quoted = " ".join(f"'{rule}'" for rule in missing)  # For a shell, too.
                remedy = f"Run in Redis: ACL SETUSER {_redis_user()} {quoted}"
                return Finding("redis", "failed", f"Its user is not allowed {rules}.", remedy)
            info = client.info()
    except redis.exceptions.NoPermissionError as error:  # SELECT, which is sent on connecting.
        remedy = f"Allow that with ACL SETUSER {_redis_user()}."
        return Finding("redis", "failed", f"Redis refuses: {error}", remedy)
    except (redis.RedisError, OSError) as error:
        remedy = "Start Redis, or correct TICKWORK_REDIS_URL. Meanwhile work goes on, more slowly."
        return Finding("redis", "failed", f"Redis does not answer: {error}", remedy)
    if info.get("role") == "slave":
        remedy = "Point TICKWORK_REDIS_URL at the primary."
        return Finding("redis", "failed", "This Redis is a replica.", remedy)
    if others := [node.name for node in live if node.redis_id != str(info.get("run_id", ""))]:
        message = f"This Redis is not used by {count_of(len(others), 'node')}, such as {others[0]}."
        return Finding("redis", "warning", message, remedy)
    return Finding("redis", "ok", f"Redis {info.get('redis_version')} answers.")


def _redis_user() -> str:
    return unquote(urlsplit(settings.TICKWORK_REDIS_URL or "").username or "default")
