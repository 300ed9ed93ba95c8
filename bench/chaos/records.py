"""Reading the database, past every proxy and without the product's code."""

import time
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
SELECT r.id, CONCAT_WS('/', d.task_name, NULLIF(r.step, '')), r.state, r.reason, r.planned_at,
  r.count, r.parent_id, r.cause
FROM tickwork_run r JOIN tickwork_definition d ON d.id = r.definition_id
"""
ATTEMPTS = """
SELECT a.run_id, a.number, a.id, n.name, a.state, a.cause, a.exit_code, a.late_result,
  a.cpu_seconds IS NOT NULL, a.log_chunks
FROM tickwork_attempt a JOIN tickwork_node n ON n.id = a.node_id
"""
STATES = "SELECT run_id, number, state FROM tickwork_attempt WHERE node_id IS NOT NULL"
QUEUED = """
SELECT p.name, COUNT(*) FROM tickwork_run r JOIN tickwork_project p ON p.id = r.project_id
WHERE r.state IN ('waiting', 'queued', 'paused') AND r.attempt_count = 0 GROUP BY p.name
"""
STORED = "SELECT name, used FROM tickwork_storage JOIN tickwork_project p ON p.id = project_id"
CHUNKS = "SELECT attempt_id, seq, stream, text, at FROM tickwork_logchunk ORDER BY attempt_id, seq"


class Records:
    """For one thread."""

    def __init__(self, url: str, evidence: Evidence) -> None:
        self._url = urlsplit(url)
        self._evidence = evidence
        self._connection: Any = None

    def glance(self) -> None:
        """Note when each attempt is first seen paused or ended: no role's clock is trusted."""
        with suppress(MySQLdb.OperationalError):
            rows = self._rows(STATES)
            now = time.time()
            for run, number, state in rows:
                if state == "paused":
                    self._evidence.seen_paused.setdefault((run, number), now)
                elif state != "running":
                    self._evidence.seen_ended.setdefault((run, number), Sighting(now, state))
            most = self._evidence.most_queued
            for project, count in self._rows(QUEUED):
                most[project] = max(count, most.get(project, 0))

    def have_settled(self) -> bool:
        return not self._rows(UNSETTLED)

    def collect(self) -> None:
        evidence = self._evidence
        self._rows("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        for run, task, state, reason, planned, *rest in self._rows(RUNS):
            planned_at = planned and planned.replace(tzinfo=UTC).timestamp()
            evidence.runs[run] = Run(task, state, reason, planned_at, *rest)
        for run, number, *fields in self._rows(ATTEMPTS):
            evidence.attempts[run, number] = Attempt(*fields)
        by_fence = {attempt.fence: attempt for attempt in evidence.attempts.values()}
        for fence, seq, stream, text, at in self._rows(CHUNKS):
            by_fence[fence].chunks.append(
                Chunk(seq, stream, text, at.replace(tzinfo=UTC).timestamp())
            )
        evidence.counted_bytes = dict(self._rows(STORED))
        evidence.in_line = [run for (run,) in self._rows("SELECT run_id FROM tickwork_queueentry")]

    def _rows(self, sql: str) -> list[Any]:
        connection, self._connection = self._connection, None
        connection = connection or MySQLdb.connect(
            host=self._url.hostname,
            port=self._url.port,
            user=self._url.username,
            password=self._url.password,
            database=self._url.path[1:],
            charset="utf8mb4",
            autocommit=True,
        )
        with connection.cursor() as cursor:
            cursor.execute(sql)
            self._connection = connection
            return list(cursor.fetchall())
