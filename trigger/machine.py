"""The CPUs and memory that this process may use: the machine's, or its container's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def cpus() -> float:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return round(min([usable or 1, *(quota / period for quota, period in _caps("cpu.max"))]), 3)


def memory() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(cap for (cap,) in _caps("memory.max"))])


def _caps(file: str) -> Iterator[list[int]]:
    """The numbers in this file of our cgroup v2 and of those above it, unless they say `max`."""
    own = Path()
    with suppress(OSError):
        own = Path(OWN_CGROUPS.read_text().partition("0::/")[2].partition("\n")[0])
    for group in (own, *own.parents):
        with suppress(OSError, ValueError):
            if numbers := [int(word) for word in (CGROUPS / group / file).read_text().split()]:
                yield numbers
