"""Runs that ask for the same nodes, resources and locks share a lane.

If the first of a lane cannot start then none can, so a claim need not read the rest.
"""

import hashlib
from functools import lru_cache

from tickwork.spec.resources import ResourceRequest

# A lane's name starts with its kind, so that a range of the index holds each kind and the later.
PLAIN, WITH_RESOURCES, WITH_LOCKS, STEP_WITH_LOCKS, AFTER_ALL = "abcde"
_LENGTH = 25


@lru_cache(maxsize=256)
def name(target: str, user: str, demand: ResourceRequest, capability: str, *, is_step: bool) -> str:
    if demand.locks:
        kind = STEP_WITH_LOCKS if is_step else WITH_LOCKS
    else:
        kind = WITH_RESOURCES if demand.amount else PLAIN
    traits = " ".join([target, user, *map(str, demand.columns.values()), *capability.split()])
    return kind + hashlib.blake2b(traits.encode(), digest_size=_LENGTH // 2).hexdigest()


def to_number(lane: str) -> int:
    """Every name is a hexadecimal number. A kind alone stands for its lowest."""
    return int(lane.ljust(_LENGTH, "0"), 16)


def from_number(number: int) -> str:
    return f"{number:x}"
