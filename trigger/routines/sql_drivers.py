"""Finding the driver for a connection URL, and cancelling a query through it."""

from __future__ import annotations

import importlib.util
import ssl
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.util import asbool

from tickwork.common import capabilities, mysql_tls
from trigger.routines import hive
from trigger.routines.program import PASSWORD_ADVICE, Failure, load

MYSQL = ("mysql", "mariadb")
# For a URL that names no driver: each driver's name and its module, the best first.
_USUAL_DRIVERS = {
    **{name: {"mysqldb": "MySQLdb", "pymysql": "pymysql"} for name in MYSQL},
    "postgresql": {"psycopg": "psycopg", "psycopg2": "psycopg2"},
}
_LAZY_MODULES = {
    "mysqldb": ("MySQLdb.connections", "MySQLdb.converters", "MySQLdb.cursors"),
    "psycopg": ("importlib.resources", "psycopg.types.hstore", "uuid", "ipaddress"),
    "psycopg2": ("psycopg2.extras",),
    "hive": ("thrift_sasl", "pyhive.sasl_compat", "thrift.protocol.fastbinary"),
}


def read_url(text: str, secret: str) -> URL:
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise Failure(
            f"The secret {secret} is not a URL such as postgresql://user:password@host/database"
        ) from None
    if "@" in (url.host or ""):
        raise Failure(f"The URL in the secret {secret} has no valid host. {PASSWORD_ADVICE}")
    name = "postgresql" if url.drivername == "postgres" else url.drivername
    if drivers := _USUAL_DRIVERS.get(name):
        found = [driver for driver, module in drivers.items() if importlib.util.find_spec(module)]
        name += "+" + (found or list(drivers))[0]
    return url.set(drivername=name)


def load_driver(name: str) -> None:
    """Only installed dialects can be named. The rest of the URL is left out, as it names files."""
    database, _, driver = name.partition("+")
    try:
        create_engine(URL.create(name, host=None if database == "sqlite" else "unused"))
    except (ImportError, ArgumentError, AttributeError, ValueError) as error:
        known = capabilities.PACKAGES[capabilities.for_database(name)]
        requirement = known.requirement if known.base else None
        if requirement is None and isinstance(error, ImportError) and error.name:
            requirement = error.name.partition(".")[0]
        advice = f"Run there: pip install {requirement}" if requirement else "Check its spelling"
        raise Failure(f"This node has no driver for {name} URLs. {advice}") from None
    load(*_LAZY_MODULES.get(driver, ()), *_LAZY_MODULES.get(database, ()))


def engine_for(url: URL) -> Engine:
    """Where a URL asks for TLS, the drivers left to themselves would check less than it means."""
    if url.get_driver_name() in ("mysqldb", "pymysql"):
        return _mysql_engine(url)
    names_authority = url.get_backend_name() == "postgresql" and "sslrootcert" in url.query
    if names_authority and "sslmode" not in url.query:
        url = url.update_query_dict({"sslmode": "verify-full"})
    return create_engine(url, poolclass=NullPool)


def _mysql_engine(url: URL) -> Engine:
    options = {
        mysql_tls.option_name(name): last for name, (*_, last) in url.normalized_query.items()
    }
    is_pymysql = url.get_driver_name() == "pymysql"
    is_socket = "unix_socket" in options or (not is_pymysql and url.host in (None, "localhost"))
    if "ssl_check_hostname" in options and not asbool(options.pop("ssl_check_hostname")):
        options.setdefault("ssl_mode", "REQUIRED")  # SQLAlchemy's way to leave the name unchecked.
    try:
        tls = mysql_tls.Tls.from_options(options, is_socket=is_socket)
    except ValueError as error:
        raise Failure(f"In the URL, {error}") from None
    others = {name: value for name, value in options.items() if name not in mysql_tls.OPTIONS}
    engine = create_engine(url.set(query=others), poolclass=NullPool)

    @event.listens_for(engine, "do_connect")
    def connect(dialect: Any, _record: object, _positional: object, given: dict[str, Any]) -> Any:
        if not is_pymysql:
            return tls.connect(partial(dialect.connect, **given))
        connection = dialect.connect(**given | _for_pymysql(tls))
        tls.check(connection)
        return connection

    return engine


def _for_pymysql(tls: mysql_tls.Tls) -> dict[str, Any]:
    if tls.mode < mysql_tls.Mode.REQUIRED:
        return {"ssl_disabled": True} if tls.mode == mysql_tls.Mode.DISABLED else {}
    given = tls.settings
    context = ssl.create_default_context(cafile=given.get("ca"), capath=given.get("capath"))
    context.check_hostname = tls.mode == mysql_tls.Mode.VERIFY_IDENTITY
    if tls.mode == mysql_tls.Mode.REQUIRED and not tls.has_authority:
        context.verify_mode = ssl.CERT_NONE
    if "cert" in given:
        context.load_cert_chain(given["cert"], given["key"])
    if "cipher" in given:
        context.set_ciphers(given["cipher"])
    return {"ssl": context}


def canceller(connection: Connection) -> Callable[[Any], object] | None:
    """A function of the cursor, with which another thread cancels the connection's query."""
    own: Any = connection.connection.dbapi_connection
    if connection.dialect.name in MYSQL:
        number = int(connection.exec_driver_sql("SELECT CONNECTION_ID()").scalar_one())

        def kill_query(_cursor: object) -> None:
            with connection.engine.connect() as another:
                another.exec_driver_sql(f"KILL QUERY {number}")

        return kill_query
    if connection.dialect.name == "hive":
        return hive.canceller(connection.engine)
    for name in ("cancel_safe", "cancel", "interrupt"):
        if method := getattr(own, name, None):
            return lambda _cursor: method()
    if connection.dialect.name == "trino" or connection.dialect.driver == "pyodbc":
        return lambda cursor: cursor.cancel()
    return None
