"""Who claims, and what it remembers from one claim to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tickwork.core.claiming.fair_share import Shares
from tickwork.core.claiming.queue_reader import QueueReader
from tickwork.core.cluster.session import SessionId
from tickwork.spec.resources import Resources


@dataclass
class Reservation:
    """A run for which the node lets its resources drain."""

    project_id: int
    run_id: int
    amount: Resources
    ahead_of: set[int]  # Projects. Any other may pass it once, if that one's turn comes first.


@dataclass
class ClaimState:
    """What a trigger remembers between claims. Losing it breaks no limit."""

    shares: Shares = field(default_factory=Shares)
    reservation: Reservation | None = None
    readers: dict[int, QueueReader] = field(default_factory=dict)  # By project.
    projects_passed: int = 0  # How many had nothing more for this node when their turn came.
    # The last claim ended before it knew whose turn was next. Another, at once, will get further.
    stopped_short: bool = False


@dataclass(frozen=True)
class ClaimRequest:
    session_id: SessionId
    targets: Sequence[str]
    users: Sequence[str]
    state: ClaimState = field(default_factory=ClaimState)
    # Never exceeded, though a call that comes late, or twice, overstates the room.
    slots: int | None = None

    @property
    def entry_users(self) -> list[str]:
        return ["", *self.users]
