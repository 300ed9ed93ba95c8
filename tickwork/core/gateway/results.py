"""Storing how a node's attempts ended."""

import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

from tickwork import protocol
from tickwork.common import activity
from tickwork.core.db.database import OUTAGES, batches
from tickwork.core.gateway.starts import Refusal
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result
from tickwork.core.sql.attempts import Owners

logger = logging.getLogger(__name__)


def store(node_id: int, reported: Sequence[protocol.Result], now: datetime) -> None:
    """Only an outage makes this fail: what can never be stored must not block the rest."""
    for batch in batches(reported):
        if not _try_whole(node_id, batch, now):
            for each in batch:
                _store_one(node_id, each, now)


def store_whole(
    node_id: int,
    reported: Sequence[protocol.Result],
    now: datetime,
    owners: Mapping[int, Owners] | None = None,
) -> None:
    """All or nothing."""
    attempts.record_results([_result(each, now) for each in reported], now, node_id, owners)


def end_refused(node_id: int, refusals: Mapping[str, Refusal], now: datetime) -> None:
    """Their node must not hear of them: it may have no grant, and could report a success."""
    at = now.timestamp()
    endings = [
        protocol.Result(token, "start_error", at, at, error=refusal.why)
        for token, refusal in refusals.items()
    ]
    store(node_id, endings, now)
    lines = [{**vars(each.label), "ending": "start_error"} for each in refusals.values()]
    activity.note_each("Attempt ended", lines)


def past_instant(seconds: float, now: datetime) -> datetime:
    """An instant that a node reports. Nothing that it has seen can lie in the future."""
    return datetime.fromtimestamp(max(0.0, min(now.timestamp(), seconds)), UTC)


def _store_one(node_id: int, reported: protocol.Result, now: datetime) -> None:
    if not _try_whole(node_id, [reported], now):
        bare = _bare_result(reported, now)
        if not _try(lambda: attempts.record_results([bare], now, node_id)):
            _try(lambda: attempts.record_alone(bare, now, node_id))


def _try_whole(node_id: int, reported: Sequence[protocol.Result], now: datetime) -> bool:
    return _try(lambda: store_whole(node_id, reported, now))


def _try(record: Callable[[], None]) -> bool:
    try:
        record()
    except OUTAGES:
        raise
    except Exception:
        logger.exception("Could not store a result")
        return False
    return True


def _result(ended: protocol.Result, now: datetime) -> Result:
    return Result(
        token=ended.token,
        ending=ended.ending,
        started_at=past_instant(ended.started_at, now),
        finished_at=past_instant(ended.ended_at, now),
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
        artifacts_error=ended.artifacts_error,
        log_chunks=ended.chunks,
        user=ended.user,
        folder=ended.folder,
        image_digest=ended.image_digest,
        last_notice=ended.unlogged,
    )


def _bare_result(ended: protocol.Result, now: datetime) -> Result:
    return Result(
        token=ended.token,
        ending=ended.ending,
        finished_at=now,
        exit_code=ended.exit_code,
        signal=ended.signal,
        cpu_seconds=0.0,
        peak_memory=ended.peak_memory if ended.ending == "memory" else None,
        memory_limit=ended.memory_limit,
        outputs_error=ended.outputs_error or ("they could not be stored" if ended.outputs else ""),
        artifacts_error=ended.artifacts_error and "its node could not say why",
        log_chunks=ended.chunks,
    )
