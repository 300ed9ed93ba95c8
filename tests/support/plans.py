"""How the database goes about the queries that it is sent."""

import re
import secrets
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple
from unittest.mock import patch

from django.db import connection, transaction


def rows_read():
    """By this connection so far, on MySQL or MariaDB."""
    connection.ensure_connection()
    with connection.connection.cursor() as cursor:
        # An index entry that a pushed-down condition turns away is in no `Handler_read` count.
        cursor.execute("SHOW SESSION STATUS WHERE variable_name RLIKE '^Handler_(read|icp_att)'")
        return sum(int(count) for _, count in cursor.fetchall())


@contextmanager
def round_trips():
    """Collects what the driver sends in each, on MySQL or MariaDB."""
    from tickwork.core.db.mysql.base import Driver

    sent, query, commit = [], Driver.query, Driver.commit

    def note_query(driver, sql):
        sent.append(sql)
        query(driver, sql)

    def note_commit(driver):
        sent.append(b"COMMIT")
        commit(driver)

    with patch.multiple(Driver, query=note_query, commit=note_commit):
        yield sent


@contextmanager
def statements():
    """Collects those that look for rows, each with its values."""
    sent = []

    def note(execute, sql, values, many, context):
        for one, its_values in _apart(sql, values):
            if re.match(r"\W*(SELECT|UPDATE|DELETE)\b.*\bWHERE\b", one, re.DOTALL):
                sent.append((one, its_values))
        return execute(sql, values, many, context)

    with connection.execute_wrapper(note):
        yield sent


def _apart(sql, values):
    """The statements that share a round trip."""
    if len(parts := sql.split("; ")) == 1:
        return [(sql, values)]
    remaining = iter(values)
    return [(part, list(islice(remaining, part.count("%s")))) for part in parts]


class Access(NamedTuple):
    """How a statement can get at one of its tables."""

    tables: set[str]  # Subqueries may each give the same alias to another.
    indexes: set[str]  # With none, it has to read the whole table.


def explain(sql, values):
    """MySQL and MariaDB choose by statistics, so these are the indexes that they choose from."""
    with connection.cursor() as cursor:
        if connection.vendor == "mysql":
            cursor.execute(f"EXPLAIN {sql}", values)
            columns = [column[0] for column in cursor.description]
            steps = [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]
            found = [(step["table"], step["possible_keys"] or "") for step in steps]
        else:
            # The comment keeps a plan from being cached across a change of the schema.
            cursor.execute(f"EXPLAIN QUERY PLAN {sql} -- {secrets.token_hex(4)}", values)
            found = [step for *_, text in cursor.fetchall() if (step := _sqlite_step(text))]
    return [
        Access(_tables_called(alias, sql), set(filter(None, indexes.split(","))))
        for alias, indexes in found
    ]


def _sqlite_step(text):
    if not (step := re.match(r"(SCAN|SEARCH) (\w+)", text)):
        return None
    index = re.search(r"USING (?:(?:COVERING )?INDEX (\w+)|INTEGER (PRIMARY) KEY) \((?!ANY)", text)
    return step[2], index[index.lastindex] if index and step[1] == "SEARCH" else ""


def _tables_called(alias, sql):
    named = re.findall(r"\b(tickwork_\w+)[`\"]?(?= (\w+)|)", sql)
    return {table for table, its_alias in named if alias in (table, its_alias)}


@contextmanager
def without_index(table, name):
    """To the planner, the index is gone."""
    with connection.cursor() as cursor:
        if connection.vendor != "mysql":
            with transaction.atomic():
                cursor.execute(f"DROP INDEX {name}")
                yield
                transaction.set_rollback(True)
            return
        is_mariadb = connection.mysql_is_mariadb
        hide, show = ("IGNORED", "NOT IGNORED") if is_mariadb else ("INVISIBLE", "VISIBLE")
        cursor.execute(f"ALTER TABLE {table} ALTER INDEX {name} {hide}")
        try:
            yield
        finally:
            cursor.execute(f"ALTER TABLE {table} ALTER INDEX {name} {show}")
