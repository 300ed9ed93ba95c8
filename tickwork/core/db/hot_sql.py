"""The queries that every run and every poll makes, written out.

Building one with the ORM takes several times as long as the database takes to answer it. These
only fetch and lock: the rules are with their callers.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from itertools import chain, product
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from tickwork.core.db import compatibility
from tickwork.core.db.database import Unawaited, batches, read_instant, written_out
from tickwork.core.db.definition_memory import remembered
from tickwork.core.db.hot_rows import Candidate, Contender, Offer, Owners, Place, Ready
from tickwork.core.db.indexes import hint
from tickwork.core.db.row_shapes import M, shape_of
from tickwork.core.models import Attempt, Definition, Node, Project, QueueEntry, Run, Task, Token
from tickwork.core.models.runs import UNFINISHED
from tickwork.core.queueing.demands import Amount, Demand
from tickwork.core.specs import later_fields

_IS_LONE = (
    "(SELECT COUNT(*) = 1 AND COUNT(max_running) + COUNT(max_cpus) + COUNT(max_memory) = 0 "
    "FROM tickwork_project)"
)
_FITS_SCHEMA = (
    "NOT EXISTS (SELECT 1 FROM tickwork_schema WHERE %s NOT BETWEEN oldest_served AND version)"
)
_IN_ORDER = "`rank`, due_at, run_id"
_OWNERS = (
    "r.id, r.parent_id, r.limit_id, "
    "(SELECT capacity FROM tickwork_limit l WHERE l.id = r.limit_id) IS NULL"
)
_UNFINISHED = f"({', '.join(repr(state.value) for state in UNFINISHED)})"
_MOST_UNIONS = 100
_only_definitions = ContextVar[Collection[int] | None]("only_definitions", default=None)


def _rows(sql: str, *values: Any) -> list[tuple[Any, ...]]:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.cursor.fetchall()) if cursor.cursor.description else []


def _send(sql: str, *values: Any) -> None:
    _rows(Unawaited(sql), *values)


def _list(values: Collection[object]) -> str:
    return f"({', '.join(['%s'] * len(values)) or 'NULL'})"


def _ids(numbers: Iterable[int]) -> str:
    return f"({written_out(numbers)})"


def _instant(moment: datetime) -> object:
    return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(moment)


def _is_mysql() -> bool:
    return connections[DEFAULT_DB_ALIAS].vendor == "mysql"


def _for_update(*, skip_locked: bool = False) -> str:
    if not _is_mysql():
        return ""  # On SQLite the transaction has locked everything.
    return " FOR UPDATE SKIP LOCKED" if skip_locked else " FOR UPDATE"


def _then() -> str:
    """A join that reads its tables in the order written, whatever the statistics say."""
    return "STRAIGHT_JOIN" if _is_mysql() else "CROSS JOIN"


def _entries_by(index: str) -> str:
    return f"tickwork_queueentry {hint(index)}"


def _union(selects: Iterable[str]) -> str:
    """Each keeps its own order, limit and locks."""
    part = "({})" if _is_mysql() else "SELECT * FROM ({})"
    return " UNION ALL ".join(map(part.format, selects))


@contextmanager
def only_definitions(ids: Collection[int] | None) -> Iterator[None]:
    """Within this, a run of any other definition does not count as ready. None stands for all."""
    outer = _only_definitions.set(ids)
    try:
        yield
    finally:
        _only_definitions.reset(outer)


def _is_ready() -> str:
    """The condition for an entry that is ready, and whose definition this node may start."""
    runs = "SELECT 1 FROM tickwork_run r WHERE r.id = run_id AND definition_id IN"
    condition = "stage = 'ready'"
    if avoided := later_fields.avoided():
        condition += f" AND NOT EXISTS ({runs} {_ids(avoided)})"
    if (only := _only_definitions.get()) is not None:
        condition += f" AND EXISTS ({runs} {_ids(only)})"
    return condition


def next_moment() -> datetime | None:
    sql = "SELECT MIN(next_at) FROM tickwork_task UNION ALL SELECT MIN(not_before) FROM "
    moments = _rows(sql + "tickwork_queueentry")
    return min((read_instant(moment) for (moment,) in moments if moment), default=None)


def lock_due_tasks(now: datetime, count: int) -> list[int]:
    """The longest overdue first, of those whose definition this release can read."""
    avoided = later_fields.avoided()
    avoid = f"AND definition_id NOT IN {_ids(avoided)}" if avoided else ""
    due = f"SELECT id FROM tickwork_task WHERE next_at <= %s AND {_FITS_SCHEMA} {avoid}"
    sql = f"{due} ORDER BY next_at LIMIT {count:d}{_for_update(skip_locked=True)}"
    return [pk for (pk,) in _rows(sql, _instant(now), compatibility.VERSION)]


def offer_of_node(node_id: int, incarnation: str, *, lock: bool) -> Offer | None:
    sql = (
        f"SELECT cpus, memory, {_IS_LONE}, isolates_tasks OR confinement <> '' "
        "FROM tickwork_node WHERE id = %s AND incarnation = %s "
        "AND state = 'alive' AND NOT drained AND NOT EXISTS (SELECT 1 FROM tickwork_hold) "
        f"AND {_FITS_SCHEMA}"
    )
    values = node_id, incarnation, compatibility.VERSION
    for cpus, memory, is_lone, is_safe in _rows(sql + (_for_update() if lock else ""), *values):
        return Offer(Amount.of(cpus, memory), bool(is_lone), is_unprotected=not is_safe)
    return None


def groups_of_nodes(node_ids: Collection[int]) -> set[str]:
    return {name for _, name in _nodes_and_groups(node_ids)}


def _nodes_and_groups(node_ids: Collection[int]) -> list[tuple[int, str]]:
    return _rows(
        "SELECT m.node_id, g.name FROM tickwork_node_groups m JOIN tickwork_nodegroup g "
        f"ON g.id = m.nodegroup_id WHERE m.node_id IN {_ids(node_ids)}"
    )


def wanted_of_node(node_id: int, incarnation: str) -> dict[str, str]:
    """The wanted state of each open attempt's run, by the attempt's token."""
    sql = (
        f"SELECT a.token, r.wanted FROM tickwork_node n {_then()} tickwork_attempt a "
        f"{hint('attempts_by_end')} {_then()} tickwork_run r WHERE n.id = %s "
        "AND n.incarnation = %s AND a.finished_at IS NULL AND a.node_id = n.id AND r.id = a.run_id"
    )
    return dict(_rows(sql, node_id, incarnation))


def _is_for(targets: Sequence[str], users: Sequence[str]) -> str:
    return f"target IN {_list(targets)} AND `user` IN {_list(users)}"


def any_ready(targets: Sequence[str], users: Sequence[str]) -> bool:
    sql = (
        f"SELECT 1 FROM {_entries_by('claim_order')} "
        f"WHERE {_is_ready()} AND {_is_for(targets, users)} LIMIT 1"
    )
    return bool(_rows(sql, *targets, *users))


def lock_any_ready(
    targets: Sequence[str], users: Sequence[str], avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    """In no order, which spares a select for each target and user."""
    sql = _lock_first("claim_order", _is_for(targets, users), avoided_limits, count, order="")
    return _candidates(sql, *targets, *users)


def lock_first_ready(
    targets: Sequence[str], users: Sequence[str], avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    """So many of each target and user. One range for all would have to sort the whole backlog."""
    where = "target = %s AND `user` = %s"
    select = _lock_first("claim_order", where, avoided_limits, count)
    return [
        candidate
        for batch in batches(list(product(targets, users)), _MOST_UNIONS)
        for candidate in _candidates(_union([select] * len(batch)), *chain(*batch))
    ]


def lock_first_of_lane(
    project_id: int, lane: str, avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    sql = _lock_first("lane_order", "project_id = %s AND lane = %s", avoided_limits, count)
    return _candidates(sql, project_id, lane)


def _lock_first(
    index: str,
    where: str,
    avoided: Collection[int],
    count: int,
    order: str = f"ORDER BY {_IN_ORDER}",
) -> str:
    capacity = "(SELECT capacity FROM tickwork_limit l WHERE l.id = limit_id)"
    parked = (
        f"(SELECT 1 FROM tickwork_queueentry p {hint('limit_order')} "
        "WHERE p.limit_id = tickwork_queueentry.limit_id AND p.stage = 'parked' LIMIT 1)"
    )
    is_plain = "millicpus = 0 AND memory = 0 AND locks = ''"
    avoid = f"AND (limit_id IS NULL OR limit_id NOT IN {_ids(avoided)})" if avoided else ""
    return (
        f"SELECT {_IN_ORDER}, limit_id, {capacity} IS NOT NULL, {is_plain}, {parked} IS NOT NULL "
        f"FROM {_entries_by(index)} WHERE {_is_ready()} AND {where} {avoid} "
        f"{order} LIMIT {count:d}{_for_update(skip_locked=True)}"
    )


def _candidates(sql: str, *values: Any) -> list[Candidate]:
    return [Candidate(rank, read_instant(due), *rest) for rank, due, *rest in _rows(sql, *values)]


def contenders(first_lane_with_locks: str) -> list[Contender]:
    ready = f"SELECT 1 FROM {_entries_by('lane_order')} WHERE project_id = p.id AND stage = 'ready'"
    sql = (
        f"SELECT p.id, weight, g.id, {_IS_LONE}, max_running, max_cpus, max_memory "
        "FROM tickwork_project p LEFT JOIN tickwork_limit g ON g.project_id = p.id "
        f"WHERE ({ready} LIMIT 1) IS NOT NULL"
    )
    if not (rows := _rows(sql)):
        return []
    # With the ids written out, each is a range of the index. A subquery would walk the other lanes.
    ids = [row[0] for row in rows]
    one = ready.replace("p.id", "%s") + " AND lane >= %s LIMIT 1"
    wants_locks = [
        answer
        for batch in batches(ids)
        for answer in _rows(
            f"SELECT {', '.join([f'({one})'] * len(batch))}",
            *(value for pk in batch for value in (pk, first_lane_with_locks)),
        )[0]
    ]
    return [
        Contender(pk, weight, gate, bool(wants), bool(is_lone), (runs, cpus, memory))
        for (pk, weight, gate, is_lone, runs, cpus, memory), wants in zip(
            rows, wants_locks, strict=True
        )
    ]


def first_ready_of_project(project_id: int, count: int) -> list[Ready]:
    return _ready("project_order", f"ORDER BY {_IN_ORDER}", project_id, count)


def ready_by_lane(project_id: int, first_lane: str, count: int) -> list[Ready]:
    rest = f"AND lane >= %s ORDER BY lane, {_IN_ORDER}"
    return _ready("lane_order", rest, project_id, first_lane, count)


def _ready(index: str, rest: str, *values: Any) -> list[Ready]:
    sql = (
        f"SELECT {_IN_ORDER}, lane, limit_id, target, `user`, millicpus, memory, locks "
        f"FROM {_entries_by(index)} WHERE project_id = %s AND {_is_ready()} {rest} LIMIT %s"
    )
    return [
        Ready(rank, read_instant(due), run, lane, limit, target, user, Demand.read(*demand))
        for rank, due, run, lane, limit, target, user, *demand in _rows(sql, *values)
    ]


def stays(
    node_id: int, attempt_ids: Collection[int]
) -> list[tuple[int, int, datetime, datetime | None, Amount]]:
    """The node's open attempts and these others: id, project, start, end and what each reserves."""
    select = (
        "SELECT a.id, r.project_id, a.started_at, a.finished_at, a.millicpus, a.memory "
        "FROM tickwork_attempt a JOIN tickwork_run r ON r.id = a.run_id WHERE"
    )
    sql = (
        f"{select} a.finished_at IS NULL AND a.node_id = %s "
        f"UNION {select} a.id IN {_list(attempt_ids)}"
    )
    return [
        (pk, project, read_instant(start), end and read_instant(end), Amount(*amount))
        for pk, project, start, end, *amount in _rows(sql, node_id, *attempt_ids)
    ]


def open_demands(project_ids: Collection[int]) -> list[tuple[int, bool, Demand]]:
    """The project of each open attempt, whether it is a parent's, and what it holds."""
    # With `+ 0`, the project's index cannot lead the query through all of its history.
    sql = (
        "SELECT r.project_id, a.node_id, a.millicpus, a.memory, a.locks FROM tickwork_attempt a "
        "JOIN tickwork_run r ON r.id = a.run_id + 0 "
        f"WHERE a.finished_at IS NULL AND r.project_id + 0 IN {_list(project_ids)}"
    )
    rows = _rows(sql, *project_ids)
    return [(project, node is None, Demand.read(*demand)) for project, node, *demand in rows]


def lock_limits(limit_ids: Collection[int], *, skip_locked: bool) -> dict[int, int | None]:
    return _capacities(limit_ids, _for_update(skip_locked=skip_locked))


def share_limits(limit_ids: Collection[int]) -> dict[int, int | None]:
    return _capacities(limit_ids, " LOCK IN SHARE MODE" if _is_mysql() else "")


def _capacities(limit_ids: Collection[int], lock: str) -> dict[int, int | None]:
    sql = f"SELECT id, capacity FROM tickwork_limit WHERE id IN {_ids(limit_ids)} ORDER BY id"
    return dict(_rows(sql + lock))


def open_attempts_by_limit(limit_ids: Collection[int]) -> dict[int, int]:
    """By way of each limit's task, so that what else is executing costs nothing."""
    sql = (
        "SELECT t.limit_id, COUNT(*) - COUNT(a.finished_at) FROM tickwork_task t "
        f"{_then()} tickwork_run r {hint('runs_of_task_by_state')} {_then()} tickwork_attempt a "
        f"WHERE t.limit_id IN {_ids(limit_ids)} AND r.task_id = t.id "
        "AND r.state IN ('running', 'paused') AND r.limit_id = t.limit_id "
        "AND a.run_id = r.id AND a.number = r.attempt_count GROUP BY t.limit_id"
    )
    return dict(_rows(sql))


def ready_and_parked(limit_ids: Collection[int], most_parked: int) -> list[Place]:
    """All that are ready behind these limits, and the first that are parked, limit by limit."""
    select = _select_places(f"limit_id IN {_ids(limit_ids)}")
    parked = f"{select} = 'parked' ORDER BY limit_id, {_IN_ORDER} LIMIT {most_parked:d}"
    return _places([f"{select} = 'ready'", parked])


def first_parked(counts: Mapping[int, int]) -> list[Place]:
    """So many of each limit's line."""
    selects = [
        f"{_select_places(f'limit_id = {limit:d}')} = 'parked' ORDER BY {_IN_ORDER} LIMIT {count:d}"
        for limit, count in counts.items()
    ]
    return [place for batch in batches(selects, _MOST_UNIONS) for place in _places(batch)]


def _select_places(where: str) -> str:
    entries = _entries_by("limit_order")
    columns = f"{_IN_ORDER}, limit_id, stage, target, `user`"
    return f"SELECT {columns} FROM {entries} WHERE {where} AND stage"


def _places(selects: Sequence[str]) -> list[Place]:
    return [Place(rank, read_instant(due), *rest) for rank, due, *rest in _rows(_union(selects))]


def move_entries(run_ids: Collection[int], stage: str) -> None:
    _send(f"UPDATE tickwork_queueentry SET stage = %s WHERE run_id IN {_ids(run_ids)}", stage)


def lock_runs(run_ids: Collection[int]) -> None:
    """The locks are held by the time that the next statement runs."""
    if _is_mysql():
        _send(f"SELECT id FROM tickwork_run WHERE id IN {_ids(run_ids)} ORDER BY id FOR UPDATE")


def mark_running(run_ids: Collection[int], now: datetime) -> None:
    sql = (
        "UPDATE tickwork_run SET state = 'running', reason = '', attempt_count = attempt_count + 1,"
        f" started_at = COALESCE(started_at, %s) WHERE id IN {_ids(run_ids)}"
    )
    _send(sql, _instant(now))


def remove_entries(run_ids: Collection[int]) -> None:
    _send(f"DELETE FROM tickwork_queueentry WHERE run_id IN {_ids(run_ids)}")


def owners_of_attempts(tokens: Collection[str]) -> dict[int, Owners]:
    """By the id of each attempt that has one of these tokens."""
    sql = (
        f"SELECT a.id, {_OWNERS} FROM tickwork_attempt a {_then()} "
        f"tickwork_run r WHERE a.token IN {_list(tokens)} AND r.id = a.run_id"
    )
    return {row[0]: Owners(*row[1:]) for row in _rows(sql, *tokens)}


def dependants_of(upstream_ids: Collection[int]) -> list[tuple[int, Owners]]:
    """Each edge from these runs: where it starts, and the run that waits at its end."""
    sql = (
        f"SELECT e.upstream_id, {_OWNERS} FROM tickwork_edge e {_then()} "
        f"tickwork_run r WHERE e.upstream_id IN {_ids(upstream_ids)} AND r.id = e.run_id"
    )
    return [(row[0], Owners(*row[1:])) for row in _rows(sql)]


def outputs_before(run_ids: Collection[int]) -> list[tuple[str, dict[str, str]]]:
    """The step's name and the outputs of each run that these come after, in the order of ids."""
    sql = (
        f"SELECT r.step, r.outputs FROM tickwork_edge e {_then()} tickwork_run r "
        f"WHERE e.run_id IN {_ids(run_ids)} AND r.id = e.upstream_id AND r.outputs <> '' "
        "ORDER BY e.run_id, e.upstream_id"
    )
    return [(step, json.loads(outputs)) for step, outputs in _rows(sql)]


def progress_of_parents(parent_ids: Collection[int]) -> list[tuple[int, bool, str]]:
    """Each one's id, whether a child of it has yet to end, and its wanted state."""
    # From the last child backwards, as that one is the most likely to be unfinished.
    unfinished = (
        f"SELECT c.id FROM tickwork_run c {hint('runs_of_parent')} "
        f"WHERE c.parent_id = p.id AND c.state IN {_UNFINISHED} ORDER BY c.id DESC LIMIT 1"
    )
    select = f"SELECT p.id, ({unfinished}) IS NOT NULL, p.wanted FROM tickwork_run p"
    return _rows(f"{select} WHERE p.id IN {_ids(parent_ids)} ORDER BY p.id") if parent_ids else []


def subjects_in_trouble(subjects: Sequence[str]) -> set[str]:
    """Those of these that have an ongoing alert."""
    sql = "SELECT subject FROM tickwork_alert WHERE ongoing = 1 AND subject IN "
    return {found for batch in batches(subjects) for (found,) in _rows(sql + _list(batch), *batch)}


def load(model: type[M], ids: Collection[int], *, lock: bool = False) -> dict[int, M]:
    return {row.pk: row for row in map(shape_of(model).read, _rows_by_id(model, ids, lock=lock))}


def _rows_by_id(model: type[M], ids: Collection[int], *, lock: bool = False) -> list[Any]:
    return _rows_of(model, f"id IN {_ids(ids)}", lock=lock) if ids else []


def _rows_of(model: type[M], where: str, *values: Any, lock: bool = False) -> list[Any]:
    sql = f"SELECT {shape_of(model).columns} FROM {model._meta.db_table} WHERE {where} ORDER BY id"
    return _rows(sql + (_for_update() if lock else ""), *values)


def _one_of(model: type[M], where: str, *values: Any) -> M | None:
    return next(map(shape_of(model).read, _rows_of(model, where, *values)), None)


def token_by_digest(digest: str) -> Token | None:
    return _one_of(Token, "digest = %s", digest)


def count_projects() -> int:
    return int(_rows("SELECT COUNT(*) FROM tickwork_project")[0][0])


def project_by_name(name: str) -> Project | None:
    return _one_of(Project, "name = %s", name)


def project_of_run(run_id: int) -> Project | None:
    return _one_of(Project, f"id = (SELECT project_id FROM tickwork_run r WHERE r.id = {run_id:d})")


def lock_tasks(project_id: int, names: Collection[str]) -> list[Task]:
    """Those that exist, each with its definition."""
    where = f"project_id = %s AND name IN {_list(names)} AND deleted_at IS NULL"
    tasks = list(map(shape_of(Task).read, _rows_of(Task, where, project_id, *names, lock=True)))
    add_definitions(tasks)
    return tasks


def _definitions_by_id(ids: Collection[int]) -> dict[int, Definition]:
    rows = remembered(ids, lambda lacking: _rows_by_id(Definition, lacking))
    return {definition.pk: definition for definition in map(shape_of(Definition).read, rows)}


def steps_of(definition_id: int) -> list[Definition]:
    """Read so, they will mostly be remembered when each step's turn comes."""
    ids = _rows(f"SELECT id FROM tickwork_definition WHERE workflow_id = {definition_id:d}")
    return list(_definitions_by_id([pk for (pk,) in ids]).values())


def add_definitions(owners: Collection[Run] | Collection[Task]) -> None:
    definitions = _definitions_by_id({owner.definition_id for owner in owners})
    for owner in owners:
        owner.definition = definitions[owner.definition_id]


def attempts_with_runs(attempt_ids: Collection[int]) -> list[Attempt]:
    """Attempts of one run share it."""
    of_run, of_attempt = shape_of(Run), shape_of(Attempt)
    sql = (
        f"SELECT {of_run.columns_as('r')}, {of_attempt.columns_as('a')} FROM tickwork_attempt a "
        f"{_then()} tickwork_run r WHERE a.id IN {_ids(attempt_ids)} AND r.id = a.run_id "
        "ORDER BY a.id"
    )
    runs: dict[int, Run] = {}
    attempts = []
    for row in _rows(sql) if attempt_ids else ():
        attempts.append(attempt := of_attempt.read(row[of_run.width :]))
        attempt.run = runs.setdefault(attempt.run_id, of_run.read(row[: of_run.width]))
    return attempts


def live_nodes() -> list[tuple[Node, list[str]]]:
    """Each with the names of its groups."""
    nodes = list(map(shape_of(Node).read, _rows_of(Node, "state = 'alive'")))
    groups: dict[int, list[str]] = {node.pk: [] for node in nodes}
    for node_id, name in _nodes_and_groups(groups) if nodes else ():
        groups[node_id].append(name)
    return [(node, groups[node.pk]) for node in nodes]


def open_attempts_by_node() -> list[tuple[int, int, Amount]]:
    """Each node's id, how many it has, and what they reserve."""
    sql = (
        "SELECT node_id, COUNT(*), SUM(millicpus), SUM(memory) FROM tickwork_attempt "
        "WHERE finished_at IS NULL GROUP BY node_id"
    )
    return [(node, runs, Amount(int(cpus), int(memory))) for node, runs, cpus, memory in _rows(sql)]


def queue_entries(run_ids: Collection[int]) -> dict[int, QueueEntry]:
    """Each with its project."""
    shape = shape_of(QueueEntry)
    sql = f"SELECT {shape.columns} FROM tickwork_queueentry WHERE run_id IN {_ids(run_ids)}"
    entries = list(map(shape.read, _rows(sql)))
    projects = load(Project, {entry.project_id for entry in entries})
    for entry in entries:
        entry.project = projects[entry.project_id]
    return {entry.pk: entry for entry in entries}
