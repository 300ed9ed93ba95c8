"""From the runner's report of an ending to the result that the gateway stores."""

from tickwork.common.synced_clock import SyncedClock
from tickwork.protocol import Result
from trigger.runner.protocol import Ended


def result_of(ended: Ended, clock: SyncedClock) -> Result:
    instants = {"started_at": clock.at(ended.started_at), "ended_at": clock.at(ended.ended_at)}
    fields = {**vars(ended), **instants}
    del fields["has_artifacts"]
    return Result(**fields)
