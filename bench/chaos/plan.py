"""Which faults strike whom, when and for how long. It follows from the seed alone."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from bench.chaos.front import Trick

T = TypeVar("T")

HEARTBEAT = 0.5
LEASE = 2.0
SILENCE_PAST_LEASE = 1.5
# A trigger takes a second or two to start, so only one with a longer lease adopts its runs.
PATIENT, PATIENT_LEASE = "node-1", 6.0
WITHOUT_CGROUPS = "node-2"
PID_ONE = "node-3"
TRIGGERS = (PATIENT, WITHOUT_CGROUPS, PID_ONE)
AGENT_LEASE = 5.0
ODD_AGENT = "agent-2"  # It has no cgroups, and a false clock.
AGENTS = ("agent-1", ODD_AGENT)
NODES = TRIGGERS + AGENTS
MONITORS = ("monitor-1", "monitor-2")
WEBS = ("web-1", "web-2")
ALL_WEBS = "all webs"
ROLES = TRIGGERS + MONITORS + WEBS
WITH_FALSE_CLOCKS = (WITHOUT_CGROUPS, ODD_AGENT, "monitor-2", "web-2")
MOSTLY_TRIGGERS = ROLES + (WITHOUT_CGROUPS, PID_ONE) * 3

EPISODE_SIZES = (1, 7, 9, 10, 11, 12, 13, 13, 14, 14, 15, 15)
UPGRADE = "upgrade from 1.0.0"  # It comes once, before the others.
IN_UPLOADS = tuple(f"kill web in {kind}" for kind in ("artifact", "bundle", "script"))


class Kind(NamedTuple):
    targets: tuple[str, ...]
    part: str  # Two faults of an episode never hold the same part of one target.
    weight: int = 1
    lasts: bool = True
    hinders_beats: bool = False  # While it lasts, if it strikes that agent or a web node.
    is_alone: bool = False  # It takes effect only where much else works.


KINDS = {
    "kill trigger": Kind(TRIGGERS, "process", 2),
    "kill runner": Kind(TRIGGERS, "runner", 2, lasts=False),
    "kill trigger and runner": Kind(TRIGGERS, "process"),
    "kill monitor": Kind(MONITORS, "process"),
    "kill web": Kind(WEBS, "process"),
    "detach trigger": Kind((PATIENT,), "process", 2, lasts=False),
    "freeze trigger": Kind(TRIGGERS, "process", 3),
    "freeze runner": Kind(TRIGGERS, "runner", 2),
    "freeze monitor": Kind(MONITORS, "process"),
    "freeze web": Kind(WEBS, "process"),
    "kill database": Kind(("database",), "process"),
    "restart database": Kind(("database",), "process", lasts=False),
    "fail database over": Kind(("database",), "process", 2),
    "switch database over": Kind(("database",), "process"),
    "kill redis": Kind(("redis",), "process"),
    "restart redis": Kind(("redis",), "process", lasts=False),
    "flush redis": Kind(("redis",), "process", lasts=False),
    "fail redis over": Kind(("redis",), "process"),
    "fail lagging redis over": Kind(("redis",), "process"),
    "switch redis over": Kind(("redis",), "process", lasts=False),
    "kill bucket": Kind(("bucket",), "process", 2),
    "black-hole bucket": Kind(("bucket",), "process"),
    **{name: Kind(WEBS, "process", is_alone="artifact" in name) for name in IN_UPLOADS},
    **{
        f"{harm} {stores}": Kind(
            MOSTLY_TRIGGERS, "links", 2 if stores == "both" else 1, hinders_beats=stores != "redis"
        )
        for harm in ("cut", "delay", "black-hole")
        for stores in ("database", "redis", "both")
    },
    "drop commit's answer": Kind(TRIGGERS + WEBS, "commits", 4, lasts=False),
    "fill disk": Kind(NODES, "disk", 3),
    "step clock": Kind(WITH_FALSE_CLOCKS, "clock", 2, lasts=False),
    "kill all webs": Kind((ALL_WEBS,), "process"),
    "kill agent": Kind(AGENTS, "process", 2),
    "kill agent's runner": Kind(AGENTS, "runner", lasts=False),
    "kill agent and runner": Kind(AGENTS, "process"),
    "detach agent": Kind(AGENTS, "process", lasts=False),
    "freeze agent": Kind(AGENTS, "process", 2, hinders_beats=True),
    "freeze agent's runner": Kind(AGENTS, "runner", hinders_beats=True),
    "cut gateway": Kind(AGENTS, "links", 2, hinders_beats=True),
    "black-hole gateway": Kind(AGENTS, "links", 2, hinders_beats=True),
    Trick.LOSE_ANSWERS: Kind(AGENTS, "front", 2, hinders_beats=True),
    Trick.DELAY_ANSWERS: Kind(AGENTS, "front", hinders_beats=True),
    Trick.DOUBLE_ANSWERS: Kind(AGENTS, "front", 2),
    Trick.DELAY_REQUESTS: Kind(AGENTS, "front", 2, hinders_beats=True),
    Trick.DOUBLE_REQUESTS: Kind(AGENTS, "front", 2),
    Trick.BAD_GATEWAY: Kind(AGENTS, "front", hinders_beats=True),
    Trick.IDLE_TIMEOUT: Kind(AGENTS, "front"),
}


class Aim(NamedTuple):
    """A few faults and a small load, chosen to show one thing. Each outlasts its target's lease."""

    kinds: tuple[str, ...]
    tasks: tuple[str, ...]
    faults: int
    at_once: int = 2
    dice: float | None = None


class Fault(NamedTuple):
    kind: str
    target: str
    after: float  # Seconds into its episode.
    seconds: float
    dice: float  # From 0 to 1, for whatever else there is to choose.

    @property
    def parts(self) -> list[tuple[str, str]]:
        """What no other fault may hold meanwhile."""
        targets = WEBS if self.target == ALL_WEBS else [self.target]
        return [(target, KINDS[self.kind].part) for target in targets]


def heartbeat_of(role: str) -> float:
    """Two monitors that both look so often would only cost CPU."""
    return 2 * HEARTBEAT if role == MONITORS[1] else HEARTBEAT


def lease_of(target: str) -> float:
    if target in (*AGENTS, ALL_WEBS):
        return AGENT_LEASE
    return PATIENT_LEASE if target == PATIENT else LEASE


def episodes(
    seed: int, *, has_bucket: bool = True, aim: Aim | None = None
) -> Iterator[list[Fault]]:
    """Groups of faults that strike together, without end."""
    chance = random.Random(seed)
    usual = [
        name
        for name, kind in KINDS.items()
        for _ in range(kind.weight)
        if has_bucket or "bucket" not in kind.targets
    ]
    kinds = _dealt(aim.kinds if aim else usual, chance)
    put_off: list[str] = []
    for size in _dealt([aim.at_once] if aim else EPISODE_SIZES, chance):
        # Faults that meet on one node are the hard ones.
        focus = chance.choice(NODES)
        names = put_off + [next(kinds) for _ in range(size - len(put_off))]
        episode: list[Fault] = []
        names, put_off = names[:size], names[size:]
        for name in names:
            kind = KINDS[name]
            taken = {part for fault in episode for part in fault.parts}
            free = [t for t in kind.targets if taken.isdisjoint(Fault(name, t, 0, 0, 0).parts)]
            if not free:
                put_off.append(name)
                continue
            target = focus if focus in free and chance.random() < 0.4 else chance.choice(free)
            # A kill tends to come late, as few other faults can reach a dead process.
            earliest = 0.7 if name.startswith(("kill", "fail")) and kind.lasts else 0.0
            after = chance.uniform(earliest, 1.5) if size > 1 else 0.0
            seconds = _duration(target, chance, is_long=bool(aim)) if kind.lasts else 0.0
            dice = chance.random() if not aim or aim.dice is None else aim.dice
            if kind.is_alone:
                yield [Fault(name, target, 0.0, seconds, dice)]
            else:
                episode.append(Fault(name, target, after, seconds, dice))
        if episode:
            yield episode


def _duration(target: str, chance: random.Random, *, is_long: bool) -> float:
    lease = lease_of(target)
    long = lease + SILENCE_PAST_LEASE + chance.uniform(0.5, 2)
    if is_long:
        return long
    if target in AGENTS and chance.random() < 0.55:
        return chance.uniform(0.2, 0.6) * lease
    # Outlasting the patient node's lease takes long, and the others give the same cases.
    # Without its database the cluster does no work, so that is mostly back soon.
    if chance.random() < {PATIENT: 0.88, ALL_WEBS: 0.15, "database": 0.6}.get(target, 0.3):
        return chance.uniform(0.2, 0.6 * LEASE)
    if chance.random() < 0.25:
        return lease + chance.uniform(0.1, 1.3)  # It ends about when the node is declared crashed.
    return long


def _dealt(cards: Sequence[T], chance: random.Random) -> Iterator[T]:
    """Each card comes once before any comes again, so that no seed misses a kind."""
    while True:
        yield from chance.sample(cards, len(cards))
