"""What a cause has decided for some runs, for `end_runs` to store and follow up."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tickwork.core.models import Attempt, Run
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.sql.limits import LockedLimits


class End(NamedTuple):
    """How and when a run is to end."""

    run: Run
    outcome: Outcome
    at: datetime


@dataclass(kw_only=True)
class Changes:
    """Its runs are locked or new."""

    ends: list[End] = field(default_factory=list)
    # Changed in memory, and not to end: retries, say. Those that are `queued` are put in line.
    continuing: list[Run] = field(default_factory=list)
    # Unsaved runs, in the order of their ids. Those that are also in `ends` are created finished.
    new: list[Run] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)  # Closed in memory.
    limits: LockedLimits = field(default_factory=dict)  # Of the runs that join or leave a line.
    dependants_are_told: bool = False
