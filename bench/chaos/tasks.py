"""The tasks that the cluster is given."""

import math
from typing import Any, NamedTuple

from bench.chaos import plan, probe

MIB = 1024**2
DEFAULTS = {"concurrency": 1, "retries": 0, "retry_delay": 0, "stop_grace": 0.5}
EDGE = "edge"  # The group of the agents alone. They are in `default` too.
BUNDLE = "kit"
HOOK_SECRET = "HOOK"
SPANNING, UPGRADED = "spanning", "upgraded"  # A task, and the file that ends it.
BULKY = "shop-bulky"

# A task is in the project that its name begins with, or else in `default`.
TEAM, SHOP, OPS = PROJECTS = ("team", "shop", "ops")
# The team's tasks ask for more than each of these.
QUOTAS = {"running": 3, "cpus": 2.5, "memory": 640 * MIB, "queued": 4, "stored": 100_000}
LOCKS = {("default", "db"): 2}  # Any other has the capacity 1, as has the team's of that name.
LINED_UP = {"concurrency": None, "overlap": "queue", "max_queued": 2, "retries": 1}
ON_AGENTS = {"group": EDGE, "retries": 1}
LISTENING = {"concurrency": 3, "retries": 2}


class Probe(NamedTuple):
    """The arguments of `probe.py`."""

    seconds: float
    lines_a_second: int = 2
    failures: int = 0  # How many attempts fail before one succeeds.
    stragglers: int = 0
    artifact: int = 0  # Its bytes.
    publishes: int = 0  # Whether it has the outputs `items` and `mode`.


Task = tuple[Probe, dict[str, Any]]
Workflow = tuple[dict[str, tuple[Probe | None, dict[str, Any]]], dict[str, Any]]

# What release 1.0.0 can run.
OLD_TASKS: dict[str, Task] = {
    "each-second": (Probe(0.1), {"every": 1, "concurrency": None, "misfire": "all"}),
    "serial": (Probe(1.5, stragglers=1), {"every": 2, "retries": 1}),
    "serial-queue": (
        Probe(1.5),
        {"every": 2, "overlap": "queue", "max_queued": 2, "misfire": "skip", "misfire_grace": 2},
    ),
    "limited": (
        Probe(7),
        {"every": 2, "concurrency": 3, "overlap": "queue", "max_queued": 2, "retries": 2},
    ),
    "replaced": (Probe(5), {"every": 4, "overlap": "replace", "misfire_grace": 1}),
    "timed-out": (Probe(math.inf, stragglers=1), {"every": 5, "timeout": 1}),
    "chatty": (Probe(3, 800), {"every": 5, "concurrency": 2, "retries": 1}),
    **{
        f"long-{number}": (
            Probe(15, stragglers=number % 2),
            {"every": 4, "retries": 5, "cpus": 1.5, "memory": 384 * MIB},
        )
        for number in (1, 2, 3, 4)
    },
    "flaky": (Probe(0.3, failures=1), {"concurrency": 2, "retries": 2, "retry_delay": 0.3}),
    "pausable": (Probe(2, stragglers=1), {"concurrency": 2, "retries": 1}),
    "endless": (Probe(math.inf, stragglers=1), {"concurrency": 2, "retries": 100}),
    "one-lock": (Probe(4), {**LINED_UP, "every": 3, "locks": ["db"]}),
    "two-locks": (Probe(3), {**LINED_UP, "every": 4, "locks": ["db", "disk"]}),
    "team-cpus": (Probe(4), {**LINED_UP, "every": 4, "cpus": 1.5, "memory": 128 * MIB}),
    "team-memory": (Probe(4), {**LINED_UP, "every": 3, "cpus": 0.5, "memory": 256 * MIB}),
    "team-lock": (Probe(2, 200), {**LINED_UP, "every": 5, "locks": ["db"]}),
    "team-asked": (Probe(2), {**LINED_UP, "locks": ["db"]}),
    "scripted": (Probe(1, failures=1), {"every": 5, "retries": 2, "script": probe.SCRIPT}),
    SPANNING: (Probe(3600, 20), {"node": plan.PATIENT, "env": {"UNTIL": UPGRADED}}),
}
TASKS: dict[str, Task] = {
    **OLD_TASKS,
    "edge-long": (Probe(15, stragglers=1), {**ON_AGENTS, "every": 4, "concurrency": 3}),
    "edge-short": (Probe(0.5, 200), {**ON_AGENTS, "every": 3}),
    "on-task": (
        Probe(0.1),
        {
            **LISTENING,
            "on": [{"task": "flaky", "when": "success"}, {"task": "pausable", "when": "always"}],
        },
    ),
    "shop-webhook": (Probe(0.1), {**LISTENING, "on": [{"webhook": {"secret": HOOK_SECRET}}]}),
    "ops-file": (Probe(0.1), {**LISTENING, "on": [{"file": "inbox/file *", "settle": 1}]}),
    "ops-rolling": (Probe(0.5), {"every": 10, "broadcast": {"at_once": 2, "max_failures": 0}}),
}


def _relay(place: dict[str, Any], every: int) -> Workflow:
    steps = {
        "make": (Probe(0.1, failures=1, artifact=100_000), {**place, "retries": 2}),
        "pass": (Probe(0.1, artifact=1000), {"after": ["make"], "retries": 1}),
        "check": (Probe(0.1), {**place, "after": ["make", "pass"], "retries": 1}),
    }
    return steps, {"every": every, "concurrency": 3, "bundle": BUNDLE}


# A step without retries is often lost to a fault, and then those after it must be skipped.
OLD_WORKFLOWS: dict[str, Workflow] = {
    "diamond": (
        {
            "top": (Probe(0.3), {"retries": 1}),
            "left": (Probe(1), {"after": ["top"]}),
            "middle": (Probe(0.5, failures=1), {"after": ["top"], "retries": 2}),
            "right": (Probe(1, stragglers=1), {"after": ["top"], "retries": 1}),
            "join": (Probe(0.1), {"after": ["left", "middle", "right"], "retries": 1}),
            "tidy": (Probe(0.1), {"after": ["join"], "when": "always", "retries": 1}),
        },
        {"every": 6},
    ),
    "endless-flow": (
        {
            "first": (Probe(0.2), {"retries": 100}),
            "endless": (Probe(math.inf), {"after": ["first"], "retries": 100}),
            "never": (Probe(0.1), {"after": ["endless"]}),
        },
        {"concurrency": 2},
    ),
}
WORKFLOWS: dict[str, Workflow] = {
    **OLD_WORKFLOWS,
    BULKY: (
        {
            # It is sent in two pieces.
            "make": (Probe(0, artifact=8 * MIB + 1000), {**ON_AGENTS, "retries": 2}),
            "check": (Probe(0), {"after": ["make"], "retries": 1}),
        },
        {},
    ),
    "shop-relay": _relay({}, every=4),
    "shop-edge-relay": _relay(ON_AGENTS, every=10),
    "ops-release": (
        {
            "list": (Probe(0.1, publishes=1), {"retries": 2}),
            "each": (
                Probe(0.5, artifact=100),
                {"after": ["list"], "for_each": "list.items", "max_parallel": 2, "retries": 2},
            ),
            "full": (Probe(0.3), {"after": ["list"], "if": {"list.mode": "full"}, "retries": 1}),
            "quick": (Probe(0.1), {"after": ["list"], "if": {"list.mode": "quick"}, "retries": 1}),
            "ask": (None, {"after": ["full", "quick"], "approval": {"role": "operator"}}),
            "ship": (Probe(0.1), {"after": ["each", "ask"], "retries": 1}),
        },
        {"every": 7, "concurrency": 3},
    ),
}
