"""The `sql` task type."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    Connection,
    CursorResult,
    TextClause,
    bindparam,
    event,
    text,
)
from sqlalchemy.exc import StatementError
from sqlalchemy.types import NullType

from trigger.routines import hive, sql_drivers
from trigger.routines.placeholders import as_json, fill_data
from trigger.routines.program import Failure, Program, describe

SHOWN_ROWS = 20
_SHOWN_CHARACTERS = 200  # Of a statement or a value.
_ROWS_AT_A_TIME = 1000


class SqlStatements(Program):
    def prepare(self) -> None:
        secret = self.definition["connection"]
        self._url = sql_drivers.read_url(self.routine.urls[secret], secret)
        sql_drivers.load_driver(self._url.drivername)
        self._cancel_query: Callable[[Any], object] | None = None
        self._cursor: Any = None  # Set while a statement executes.

    def run(self) -> None:
        values = fill_data(self.definition["bind"], self.variables)
        statements = [_bound(sql, values) for sql in self.definition["statements"]]
        for sql in self.definition["statements"]:
            _refuse_quoted_parameters(sql, self._url.get_backend_name())
        with self._connect() as connection:
            self._cancel_query = sql_drivers.canceller(connection)
            event.listen(connection, "before_cursor_execute", self._note_cursor)
            if connection.dialect.name in sql_drivers.MYSQL:
                event.listen(connection, "after_cursor_execute", self._print_each_result)
            for number, statement in enumerate(statements, 1):
                self._execute(connection, statement, number)
            self.check_for_stop()
            if self.definition["transaction"]:
                try:
                    connection.commit()
                except Exception as error:
                    raise Failure(f"The commit failed: {_cause(error)}") from None
                print("Committed.")

    def cancel(self) -> bool:
        if self._cancel_query is None:
            return False
        if (cursor := self._cursor) is not None:
            self._cancel_query(cursor)
        return True

    def _connect(self) -> Connection:
        try:
            connection = sql_drivers.engine_for(self._url).connect()
        except Exception as error:
            raise Failure(f"Cannot connect: {_cause(error)}") from None
        if not self.definition["transaction"]:
            # Hive knows no isolation levels, and commits each statement anyway.
            if connection.dialect.name != "hive":
                connection.execution_options(isolation_level="AUTOCOMMIT")
        elif connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")  # Its driver would wait for the first INSERT.
        return connection

    def _note_cursor(self, _connection: Connection, cursor: Any, *_statement: Any) -> None:
        self._cursor = cursor

    def _execute(self, connection: Connection, statement: TextClause, number: int) -> None:
        self.check_for_stop()
        print(f"[{number}] {self._cell(statement.text.strip())}")
        options = {"stream_results": self._can_stream(connection, statement.text)}
        try:
            result = connection.execute(statement, execution_options=options)
            if connection.dialect.name == "hive" and hive.is_change(statement.text):
                print("Done")
            elif connection.dialect.name not in sql_drivers.MYSQL:
                self._print_result(result)
            result.close()
        except Exception as error:
            if self.stopping.is_set():
                print(f"Cancelled: {_cause(error)}")
            self.check_for_stop()
            raise Failure(f"Statement {number} failed: {_cause(error)}") from None
        finally:
            self._cursor = None

    def _can_stream(self, connection: Connection, sql: str) -> bool:
        if connection.dialect.name != "postgresql":
            return connection.dialect.name in sql_drivers.MYSQL
        # There it takes a cursor, which only a plain query inside a transaction can have.
        is_query = re.match(r"(?is)\s*select\b(?!.*(\binto\b|;\s*\S))", sql)
        return bool(is_query and self.definition["transaction"])

    def _print_result(self, result: CursorResult[Any]) -> None:
        if result.returns_rows:
            self._print_rows(result.keys(), result.fetchmany)
        else:
            _print_count(result.rowcount)

    def _print_each_result(self, _connection: Connection, cursor: Any, *_statement: Any) -> None:
        """A MySQL procedure may fail after its first result. SQLAlchemy would hide that."""
        while True:
            if cursor.description:
                self._print_rows([column[0] for column in cursor.description], cursor.fetchmany)
            else:
                _print_count(cursor.rowcount)
            if not cursor.nextset():
                return

    def _print_rows(self, columns: Iterable[str], fetch: Callable[[int], Sequence[Any]]) -> None:
        print("\t".join(map(self._cell, columns)))
        count = 0
        while rows := fetch(_ROWS_AT_A_TIME):
            for row in rows[: max(SHOWN_ROWS - count, 0)]:
                print("\t".join(map(self._cell, row)))
            count += len(rows)
        print(_rows(count) + (f", the first {SHOWN_ROWS} shown" if count > SHOWN_ROWS else ""))

    def _cell(self, value: object) -> str:
        shown = self.shortened("NULL" if value is None else str(value), _SHOWN_CHARACTERS)
        return re.sub(r"\s*[\t\r\n]\s*", " ", shown)


def _bound(sql: str, values: Mapping[str, Any]) -> TextClause:
    statement = text(sql)
    for name in statement.compile().params:
        if name not in values:
            raise Failure(f"`bind` has no value for :{name}. Write a plain colon as \\:")
        value = values[name]
        if isinstance(value, (dict, list)):
            value = as_json(value)
        # Text is left untyped, so that PostgreSQL reads it as whatever its place calls for.
        kind = None if isinstance(value, datetime) else NullType()
        statement = statement.bindparams(bindparam(name, value, type_=kind))
    return statement


def _refuse_quoted_parameters(sql: str, database: str) -> None:
    """A driver that pastes the value in would end the string there, and run the value as SQL."""
    has_escapes = database in (*sql_drivers.MYSQL, "hive")
    character = r"(?:\\.|[^\\{}])" if has_escapes else "[^{}]"
    comments = [r"--[^\n]*", r"/\*.*?\*/", *([r"#[^\n]*"] if database in sql_drivers.MYSQL else [])]
    quoted = "|".join(f"{mark}{character.format(mark)}*{mark}" for mark in "'\"`")
    for found in re.finditer("|".join([*comments, r"\$\$.*?\$\$", f"({quoted})"]), sql, re.DOTALL):
        for name in text(found[1] or "").compile().params:
            raise Failure(
                f":{name} stands inside quotes. Leave them out, or write a plain colon as \\:"
            )


def _print_count(count: int) -> None:
    print(f"{_rows(count)} affected" if count >= 0 else "Done")


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _cause(error: Exception) -> str:
    """The driver's own words, without the values and the link that SQLAlchemy adds."""
    return describe(error.orig or error if isinstance(error, StatementError) else error)
