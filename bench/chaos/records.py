"""Reading the database, past every proxy and without the product's code."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from typing import Any
from urllib.parse import urlsplit

import MySQLdb

from bench.chaos.evidence import Attempt, Chunk, Evidence, Run, Sighting

UNSETTLED = """
SELECT 1 FROM tickwork_run WHERE finished_at IS NULL
UNION ALL SELECT 1 FROM tickwork_attempt a WHERE log_chunks IS NULL
  OR log_chunks > (SELECT COUNT(*) FROM tickwork_logchunk WHERE attempt_id = a.id)
LIMIT 1
"""
RUNS = """
SELECT r.id, CONCAT_WS('/', d.task_name, NULLIF(d.step, '')), r.state, r.reason, r.planned_at,
  r.count, r.parent_id, r.cause, r.step, IF(r.event = '', NULL, '')
FROM tickwork_run r JOIN tickwork_definition d ON d.id = r.definition_id
"""
ATTEMPTS = """
SELECT a.run_id, a.number, a.id, n.name, a.state, a.cause, a.exit_code, a.late_result,
  a.cpu_seconds IS NOT NULL, a.log_chunks, a.reason
FROM tickwork_attempt a JOIN tickwork_node n ON n.id = a.node_id
"""
STATES = """
SELECT id, run_id, number, state, node_id FROM tickwork_attempt WHERE id > {} OR id IN ({})
"""
QUEUED = """
SELECT p.name, COUNT(*) FROM tickwork_run r JOIN tickwork_project p ON p.id = r.project_id
WHERE r.state IN ('waiting', 'queued', 'paused') AND r.attempt_count = 0 GROUP BY p.name
"""
ENDED = "SELECT id FROM tickwork_run WHERE finished_at IS NOT NULL"
UNFINISHED = "SELECT COUNT(*) FROM tickwork_run WHERE finished_at IS NULL"
OLD_RUNNERS = "SELECT name FROM tickwork_node WHERE mismatch != ''"
STORED = "SELECT name, used FROM tickwork_storage JOIN tickwork_project p ON p.id = project_id"
ASKING = "SELECT run_id FROM tickwork_approval WHERE is_pending = 1"
EVENTS = "SELECT run_id, details FROM tickwork_startevent"
CHUNKS = "SELECT attempt_id, seq, stream, text, at FROM tickwork_logchunk ORDER BY attempt_id, seq"


def _name_of_event(details: dict[str, Any]) -> str:
    return str(details.get("run_id") or details.get("delivery") or details["file"].split()[-1])


class Records:
    """For one thread."""

    def __init__(self, primary: Callable[[], str], evidence: Evidence) -> None:
        self._primary = primary
        self._url = ""
        self._last_id = 0
        self._open_ids: set[int] = set()  # With those that were skipped, and may yet be committed.
        self._evidence = evidence
        self._connection: Any = None

    def glance(self) -> None:
        """Note when each attempt is first seen, paused or ended: no role's clock is trusted."""
        with suppress(MySQLdb.OperationalError):
            open_ids = ", ".join(map(str, [0, *self._open_ids]))
            rows = self._rows(STATES.format(self._last_id, open_ids))
            now = time.time()
            last_id = max([self._last_id, *(row[0] for row in rows)])
            self._open_ids.update(range(self._last_id + 1, last_id + 1))
            self._last_id = last_id
            for pk, run, number, state, node in rows:
                if not node or state not in ("running", "paused"):
                    self._open_ids.discard(pk)
                if not node:
                    continue
                self._evidence.seen_claimed.setdefault((run, number), now)
                if state == "paused":
                    self._evidence.seen_paused.setdefault((run, number), now)
                elif state != "running":
                    self._evidence.seen_ended.setdefault((run, number), Sighting(now, state))
            most = self._evidence.most_queued
            for project, count in self._rows(QUEUED):
                most[project] = max(count, most.get(project, 0))

    def asking(self) -> set[int]:
        with suppress(MySQLdb.OperationalError):
            return {run for (run,) in self._rows(ASKING)}
        return set()

    def ended_runs(self) -> set[int]:
        return {run for (run,) in self._rows(ENDED)}

    def unfinished_runs(self) -> int:
        return int(self._rows(UNFINISHED)[0][0])

    def have_new_runners(self) -> bool:
        return not self._rows(OLD_RUNNERS)

    def have_settled(self) -> bool:
        """A file that has come may be in no table yet."""
        told = {_name_of_event(json.loads(details)) for _, details in self._rows(EVENTS)}
        return all(sent.name in told for sent in self._evidence.sent) and not self._rows(UNSETTLED)

    def collect(self) -> None:
        evidence = self._evidence
        self._rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        for run, task, state, reason, planned, *rest in self._rows(RUNS):
            planned_at = planned and planned.replace(tzinfo=UTC).timestamp()
            evidence.runs[run] = Run(task, state, reason, planned_at, *rest)
        for run, details in self._rows(EVENTS):
            evidence.runs[run].event = _name_of_event(json.loads(details))
        for run, number, *fields, reason in self._rows(ATTEMPTS):
            evidence.attempts[run, number] = Attempt(*fields, reason=reason)
        by_fence = {attempt.fence: attempt for attempt in evidence.attempts.values()}
        for fence, seq, stream, text, at in self._rows(CHUNKS):
            by_fence[fence].chunks.append(
                Chunk(seq, stream, text, at.replace(tzinfo=UTC).timestamp())
            )
        evidence.counted_bytes = dict(self._rows(STORED))
        evidence.in_line = [run for (run,) in self._rows("SELECT run_id FROM tickwork_queueentry")]

    def _rows(self, sql: str) -> list[Any]:
        connection, self._connection = self._connection, None
        if self._url != (primary := self._primary()):
            connection, self._url = None, primary
        url = urlsplit(self._url)
        connection = connection or MySQLdb.connect(
            host=url.hostname,
            port=url.port,
            user=url.username,
            password=url.password,
            database=url.path[1:],
            charset="utf8mb4",
            autocommit=True,
        )
        with connection.cursor() as cursor:
            cursor.execute(sql)
            self._connection = connection
            return list(cursor.fetchall())
