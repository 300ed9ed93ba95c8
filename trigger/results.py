"""Storing how attempts ended."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

from tickwork.core.db.clock import SyncedClock
from tickwork.core.db.database import OUTAGES, batches
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result
from trigger.runner.protocol import Ended

T = TypeVar("T")
logger = logging.getLogger(__name__)


def store(endings: Sequence[Ended], clock: SyncedClock) -> None:
    """Only an outage makes this fail: what can never be stored must not block the rest."""
    for batch in batches(endings):
        if not _try(attempts.record_results, [_result(ended, clock) for ended in batch], clock):
            for ended in batch:
                _store_one(ended, clock)


def _store_one(ended: Ended, clock: SyncedClock) -> None:
    if not _try(attempts.record_results, [_result(ended, clock)], clock):
        bare = _bare_result(ended, clock)
        if not _try(attempts.record_results, [bare], clock):
            _try(attempts.record_alone, bare, clock)


def _try(record: Callable[[T, datetime], None], results: T, clock: SyncedClock) -> bool:
    try:
        record(results, clock())
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not store a result")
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
        ended_idle=ended.ended_idle,
        cpu_seconds=ended.cpu_seconds,
        peak_memory=ended.peak_memory,
        memory_limit=ended.memory_limit,
        progress=ended.progress,
        progress_note=ended.progress_note,
        outputs=ended.outputs,
        outputs_error=ended.outputs_error,
        log_chunks=ended.chunks,
        user=ended.user,
        folder=ended.folder,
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
        peak_memory=ended.peak_memory if ended.ending == "memory" else None,
        memory_limit=ended.memory_limit,
        outputs_error=ended.outputs_error or ("they could not be stored" if ended.outputs else ""),
        log_chunks=ended.chunks,
    )
