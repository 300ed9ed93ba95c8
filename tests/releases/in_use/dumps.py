"""A database as bytes, with no help from Tickwork: SQLite's own file, or SQL for a URL's server."""

import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import MySQLdb

_FILE = "tickwork.sqlite3"


def dump(home, url):
    with closing(_connect(home, url)) as database:
        return b"\n".join(_of_mysql(database)) if url else database.serialize()


def load(home, url, dumped):
    if url:
        execute(home, url, dumped)
    else:
        (home / _FILE).write_bytes(dumped)


def execute(home, url, sql):
    with closing(_connect(home, url)) as database, closing(database.cursor()) as cursor:
        cursor.execute(sql)
        while url and cursor.nextset():
            pass
        database.commit()


def _connect(home, url):
    if not url:
        return sqlite3.connect(home / _FILE)
    parts = urlsplit(url)
    place = (parts.hostname, parts.username, parts.password, parts.path[1:], parts.port)
    return MySQLdb.connect(*place, charset="utf8mb4", autocommit=True)


def _of_mysql(database):
    def rows(sql):
        with database.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def literal(value):
        return f"x'{value.hex()}'".encode() if isinstance(value, bytes) else database.literal(value)

    yield b"SET foreign_key_checks = 0;"
    for (table,) in rows("SHOW TABLES"):
        yield f"{rows(f'SHOW CREATE TABLE {table}')[0][1]};".encode()
        values = [b"(%s)" % b",".join(map(literal, row)) for row in rows(f"SELECT * FROM {table}")]
        if values:
            yield b"INSERT INTO %s VALUES\n%s;" % (table.encode(), b",\n".join(values))
