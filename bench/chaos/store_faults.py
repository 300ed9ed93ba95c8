"""The faults of the database, Redis and the bucket."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bench.chaos.evidence import Harm, Spell
from bench.chaos.installation import Installation
from bench.chaos.members import TIMEOUT, comes_true
from bench.chaos.plan import Fault
from tests.support.servers import Server

CUT_OFF_SHARE = 0.7
LONGEST_CUT_OFF = 1.0


@contextmanager
def _database_outage(site: Installation) -> Iterator[None]:
    began = time.time()
    yield
    site.move_addresses()
    site.evidence.spells.append(Spell(Harm.NO_GATEWAY, "database", began, time.time()))


def _restart(server: Server, fault: Fault) -> bool:
    was_running = server.process.poll() is None
    if fault.kind.startswith("kill"):
        server.kill()
    else:
        server.stop()
    time.sleep(fault.seconds)
    server.start()
    return was_running


def _restart_database(fault: Fault, site: Installation) -> bool:
    databases = site.databases
    with _database_outage(site):
        took_effect = _restart(databases.primary, fault)
        databases.make_primary(databases.primary, databases.replicas)
    return took_effect


def _fail_database_over(fault: Fault, site: Installation) -> bool:
    """Often it loses its replicas first, and so dies with commits that they never got."""
    databases = site.databases
    with _database_outage(site):
        cut_off = 0.0
        if fault.dice < CUT_OFF_SHARE:
            databases.cut_off_replicas()
            time.sleep(cut_off := LONGEST_CUT_OFF * (1 - fault.dice))
        databases.primary.kill()
        time.sleep(max(0, fault.seconds - cut_off))
        old = databases.fail_over()
    databases.rejoin(old)
    return databases.primary is not old


def _switch_database_over(fault: Fault, site: Installation) -> bool:
    """For as long as the fault lasts, the old primary answers reads with what it had."""
    databases = site.databases
    with _database_outage(site):
        databases.primary.refuse_writes()
        old = databases.switch_over()
    time.sleep(fault.seconds)
    databases.rejoin(old)
    return databases.primary is not old


def _flush_redis(fault: Fault, site: Installation) -> bool:
    server = site.redises.primary
    had_keys = comes_true(lambda: server.command("DBSIZE"), TIMEOUT)
    return bool(server.command("FLUSHALL")) and had_keys


def _fail_redis_over(fault: Fault, site: Installation) -> bool:
    old, new = site.redises.primary, site.redises.replica
    new.await_copy()
    if lags := "lagging" in fault.kind:
        new.fall_behind()
        time.sleep(0.5 + 2 * fault.dice)
    is_behind = new.offset() < old.offset()
    old.kill()
    time.sleep(fault.seconds)
    site.redises.promote()
    site.move_addresses()
    old.start().follow(new)
    return is_behind or not lags


def _switch_redis_over(fault: Fault, site: Installation) -> bool:
    """The old primary keeps its clients, and refuses their writes."""
    old, new = site.redises.primary, site.redises.replica
    new.await_copy()
    old.command("CONFIG", "RESETSTAT")
    site.redises.promote()
    old.follow(new)
    site.move_addresses()
    return comes_true(lambda: "errorstat_READONLY" in old.command("INFO"), TIMEOUT, interval=0.2)


def _kill_bucket(fault: Fault, site: Installation) -> bool:
    before = site.bucket_link.refusals
    return _restart(site.bucket, fault) and site.bucket_link.refusals > before


def _black_hole_bucket(fault: Fault, site: Installation) -> bool:
    link, before = site.bucket_link, site.bucket_link.disturbances
    link.black_hole()
    time.sleep(fault.seconds)
    link.heal()
    return link.disturbances > before


BY_KIND: dict[str, Callable[[Fault, Installation], bool]] = {
    "kill database": _restart_database,
    "restart database": _restart_database,
    "fail database over": _fail_database_over,
    "switch database over": _switch_database_over,
    "kill redis": lambda fault, site: _restart(site.redises.primary, fault),
    "restart redis": lambda fault, site: _restart(site.redises.primary, fault),
    "flush redis": _flush_redis,
    "fail redis over": _fail_redis_over,
    "fail lagging redis over": _fail_redis_over,
    "switch redis over": _switch_redis_over,
    "kill bucket": _kill_bucket,
    "black-hole bucket": _black_hole_bucket,
}
