"""What each role of an installation holds: memory, descriptors, threads and connections."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import psutil

from tests.support.cluster import Role

MIB = 1024 * 1024
STORES = {"database": "TICKWORK_DATABASE_URL", "Redis": "TICKWORK_REDIS_URL"}


def processes(roles: dict[str, Role]) -> Iterator[tuple[str, psutil.Process]]:
    """Each lasting process with its role. Tasks, and the senders of alerts, are left out."""
    for name, role in roles.items():
        with suppress(psutil.Error):
            yield name, (first := psutil.Process(role.process.pid))
            if name == "web":
                yield from ((name, worker) for worker in first.children())
            if name == "trigger":
                yield from _runner_and_spawners(first)


def _runner_and_spawners(trigger: psutil.Process) -> Iterator[tuple[str, psutil.Process]]:
    for process in trigger.children(recursive=True):
        with suppress(psutil.Error):
            words = " ".join(process.cmdline())
            if "trigger.runner" in words:
                yield "spawner" if "spawner" in words else "runner", process


def measure(roles: dict[str, Role]) -> dict[str, float]:
    """Sums over each role's processes, named like "web: threads"."""
    sums: Counter[str] = Counter()
    for name, process in processes(roles):
        with suppress(psutil.Error):
            sums.update({f"{name}: {gauge}": n for gauge, n in _of_process(process).items()})
    return dict(sums)


def _of_process(process: psutil.Process) -> dict[str, float]:
    return {
        # Not PSS, which moves when another process maps the same libraries.
        "memory, MiB": process.memory_info().rss / MIB,
        "descriptors": process.num_fds(),
        "threads": process.num_threads(),
        **{f"connections to {store}": count for store, count in connections(process).items()},
    }


def connections(process: psutil.Process) -> dict[str, int]:
    ports = Counter(each.raddr.port for each in process.net_connections("tcp4") if each.raddr)
    urls = {store: os.environ[name] for store, name in STORES.items() if name in os.environ}
    return {store: ports[urlsplit(url).port] for store, url in urls.items()}


def cpu_seconds(roles: dict[str, Role]) -> Counter[str]:
    """Each role's own, and that of the servers which this process has started."""
    servers = [(each.name(), each) for each in psutil.Process().children()]
    servers = [pair for pair in servers if pair[0].startswith(("mariadbd", "mysqld", "redis"))]
    sums: Counter[str] = Counter()
    for name, process in [*processes(roles), *servers]:
        with suppress(psutil.Error):
            sums[name] += sum(process.cpu_times()[:2])
    return sums
