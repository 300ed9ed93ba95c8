"""Storing how attempts ended."""

import logging
from collections.abc import Sequence

from tickwork.core import attempts
from tickwork.core.clock import SyncedClock
from tickwork.core.database import OUTAGES, batches
from tickwork.core.verdicts import Result
from trigger.runner.protocol import Ended

logger = logging.getLogger(__name__)


def store(endings: Sequence[Ended], clock: SyncedClock) -> None:
    """Only an outage makes this fail: what can never be stored must not block the rest."""
    for batch in batches(endings):
        if not _try_storing([_result(ended, clock) for ended in batch], clock):
            for ended in batch:
                if not _try_storing([_result(ended, clock)], clock):
                    _try_storing([_bare_result(ended, clock)], clock)


def _try_storing(results: Sequence[Result], clock: SyncedClock) -> bool:
    try:
        attempts.record_results(results, clock())
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not store the result of %s", [result.token for result in results])
        return False
    return True


def _result(ended: Ended, clock: SyncedClock) -> Result:
    return Result(
        token=ended.token,
        ending=ended.ending,
        started_at=clock.at(ended.started_at),
        finished_at=clock.at(ended.ended_at),
        exit_code=ended.exit_code,
        signal=ended.signal,
        error=ended.error,
        cpu_seconds=ended.cpu_seconds,
        peak_memory=ended.peak_memory,
        progress=ended.progress,
        progress_note=ended.progress_note,
        outputs=ended.outputs,
        outputs_error=ended.outputs_error,
        log_chunks=ended.chunks,
        last_notice=ended.unlogged,
    )


def _bare_result(ended: Ended, clock: SyncedClock) -> Result:
    return Result(
        token=ended.token,
        ending=ended.ending,
        finished_at=clock(),
        exit_code=ended.exit_code,
        signal=ended.signal,
        cpu_seconds=0.0,
        outputs_error=ended.outputs_error or ("they could not be stored" if ended.outputs else ""),
        log_chunks=ended.chunks,
    )
