"""Restoring a backup into an empty database, on hold."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from django.db import DataError, IntegrityError, connection

from tickwork.common.errors import Conflict
from tickwork.common.words import count_of
from tickwork.core.audit import audit
from tickwork.core.cluster import session, shards
from tickwork.core.db import encryption
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import batches
from tickwork.core.gateway import nodes
from tickwork.core.maintenance import schema
from tickwork.core.maintenance.backup import archive, contents, history, keys, tables
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.models import Attempt, JoinToken, Node, NodeState, Run, Service
from tickwork.core.planning import hold
from tickwork.core.runs import attempts
from tickwork.core.runs.outcomes import Result

# The lost installation went on giving out ids. New ones start beyond where it can have got to.
IDS_SKIPPED = 1_000_000
IDS_SKIPPED_A_SECOND = 1_000


class Restored(NamedTuple):
    taken_at: datetime
    rows: int
    crashed: int
    unreadable: int


def restore(
    path: Path,
    *,
    by: str,
    old_keys: Sequence[str] = (),
    may_lose_secrets: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Restored:
    known_keys = [*encryption.accepted_keys(), *old_keys]
    with archive.reading(path, on_progress) as reader:
        header = reader.header
        _require_empty()
        headings = reader.check()
        its_tables = _tables_of(header, headings)
        if not may_lose_secrets:
            _require_keys(header, known_keys)
        with history.all_or_nothing():
            schema.create_tables(header.migrations)
            rows, has_more = _load(reader, its_tables)
            last_ids = _skip_ids(headings, its_tables, header.taken_at)
            schema.migrate(as_part_of_restore=True)
            if has_more:
                contents.load(reader)
            shards.advance_past(last_ids[Run._meta.db_table])
            unreadable = keys.adopt(known_keys)
            taken_at = f"{header.taken_at:%Y-%m-%dT%H:%M:%SZ}"
            hold.hold(by=by, reason=f"restored from a backup of {taken_at}")
            crashed = _give_up_nodes()
            JoinToken.objects.all().delete()  # Any of them may have been used or withdrawn since.
            facts = {"taken_at": taken_at, "release": header.release, "rows": rows}
            audit.record("backup.restore", path.name, by=by, after=facts)
    return Restored(header.taken_at, rows, crashed, unreadable)


def _require_empty() -> None:
    names = connection.introspection.table_names()
    afresh = "a new TICKWORK_HOME"
    if connection.vendor == "mysql":
        afresh = "a new database, without running `tickwork migrate` first"
    if schema.UNFINISHED_RESTORE in names:
        raise Conflict(f"Another restore is at work here, or was killed. Restore into {afresh}.")
    if names:
        raise Conflict(
            f"The database {connection.settings_dict['NAME']} is not empty, and may be in use: it "
            f"has {count_of(len(names), 'table')}. Nothing was changed. Restore into {afresh}."
        )
    if _has_other_clients():  # Roles that outlived their database would claim from half of one.
        raise Conflict("The database is in use. Stop every role and client of it, and try again.")


def _has_other_clients() -> bool:
    if connection.vendor != "mysql":
        return False
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM information_schema.processlist "
            "WHERE db = DATABASE() AND id <> CONNECTION_ID()"
        )
        return cursor.fetchone() is not None


def _tables_of(header: archive.Header, headings: list[archive.Heading]) -> dict[str, Table]:
    if history.is_newer(header.release) or not history.are_known(header.migrations):
        raise archive.too_new(header.release)
    expected = tables.of(history.models_after(header.migrations))
    wanted = {(name, *sorted(table.kinds)) for name, table in expected.items()}
    found = {(heading.table, *sorted(heading.columns)) for heading in headings}
    if odd := sorted(wanted ^ found):
        raise archive.refusal(
            f"This backup's table {odd[0][0]} is not as its migrations define it. "
            "Restore it with the very build of Tickwork that wrote it."
        )
    return expected


def _require_keys(header: archive.Header, known_keys: list[str]) -> None:
    if count := keys.locked_out(header.keys, known_keys):
        raise Conflict(
            f"Nothing was changed: the key to {count_of(count, 'encrypted value')} of this backup "
            "(secrets, alert channels, two-step sign-ins) is missing. Give the old installation's "
            "key with --key-file: the file secret_key of its data folder, or a file that holds its "
            "TICKWORK_SECRET_KEY. If that is lost, add --lose-secrets."
        )


def _load(reader: archive.Reader, its_tables: dict[str, Table]) -> tuple[int, bool]:
    """Return how many rows the file has, and whether some were left for `contents`."""
    count = inserted = 0
    connection.ensure_connection()
    with connection.constraint_checks_disabled():
        for table in its_tables.values():
            table.empty()  # Of what a migration has put there.
        for heading, rows in reader.batches():
            plain = contents.of_database(heading, rows)
            try:
                its_tables[heading.table].insert(heading.columns, plain)
            except (DataError, IntegrityError) as error:
                raise Conflict(
                    f"Nothing was restored: this database refuses a row of {heading.table} "
                    f"({error.args[-1]}). Change it in the old installation, and back up again."
                ) from error
            count, inserted = count + len(rows), inserted + len(plain)
    connection.check_constraints()
    return count, inserted < count


def _skip_ids(
    headings: list[archive.Heading], its_tables: dict[str, Table], taken_at: datetime
) -> dict[str, int]:
    """Return the last id that each table has skipped."""
    age = max(0, int((database_now() - taken_at).total_seconds()))
    gap = IDS_SKIPPED + age * IDS_SKIPPED_A_SECOND
    last_ids = {}
    for heading in headings:
        table = its_tables[heading.table]
        last_ids[table.name] = heading.last_id + (gap if table.has_wide_ids else 0)
        table.give_ids_after(last_ids[table.name])
    return last_ids


def _give_up_nodes() -> int:
    """Return how many attempts crashed. A workflow's own attempt follows its steps."""
    now, why = database_now(), "the installation was restored from a backup"
    tokens = list(Attempt.objects.open().on_nodes().values_list("token", flat=True))
    for batch in batches(tokens):
        lost = [Result(token=token, ending="lost", finished_at=now, error=why) for token in batch]
        attempts.record_results(lost, now)
    for node in Node.objects.filter(state=NodeState.ALIVE):
        nodes.leave(session.SessionId(node.pk, node.incarnation), now)
    Service.objects.all().delete()
    return len(tokens)
