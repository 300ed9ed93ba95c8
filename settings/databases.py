"""Django's connection settings: MySQL when there is a URL, else SQLite in the data folder."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote

from django.core.exceptions import ImproperlyConfigured

from settings import environment
from tickwork.common import mysql_tls

EXAMPLE_URL = "mysql://user:password@host:3306/name"
PRIMARY, REPLICA = "TICKWORK_DATABASE_URL", "TICKWORK_REPLICA_URL"
SOCKET = "unix_socket"


def database() -> dict[str, Any]:
    url = _url(PRIMARY)
    return _mysql(PRIMARY, url) if url else _sqlite()


def replica() -> dict[str, Any] | None:
    """It is not one of Django's `DATABASES`, so no router and no migration can choose it."""
    if not (url := _url(REPLICA)):
        return None
    if not environment.variable(PRIMARY):
        raise ImproperlyConfigured(f"{REPLICA} needs {PRIMARY}: SQLite has no replicas.")
    return _mysql(REPLICA, url)


def _url(variable: str) -> SplitResult | None:
    return environment.url_setting(variable, ("mysql",), EXAMPLE_URL, needs_host=False)


def _sqlite() -> dict[str, Any]:
    return {
        "ENGINE": "tickwork.core.db.sqlite",
        "NAME": environment.home() / "tickwork.sqlite3",
        "OPTIONS": {
            # SQLite has no row locks: taking the write lock up front stands in for them.
            "transaction_mode": "IMMEDIATE",
            "timeout": 10,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def _mysql(variable: str, url: SplitResult) -> dict[str, Any]:
    if not find_spec("MySQLdb"):
        raise ImproperlyConfigured(
            f"{variable} names MySQL, but its driver is missing. "
            "Install it with: pip install mysqlclient"
        )
    if not (name := unquote(url.path.lstrip("/"))):
        raise ImproperlyConfigured(f"{variable} names no database, as in {EXAMPLE_URL}")
    options = _options(variable, url)
    host, port = _address(variable, url, options.get(SOCKET))
    try:
        tls = mysql_tls.Tls.from_options(options, is_socket=port is None)
    except ValueError as error:
        raise ImproperlyConfigured(f"{variable}: {error}.") from None
    return {
        "ENGINE": "tickwork.core.db.mysql",
        "NAME": name,
        "USER": unquote(url.username or ""),
        "PASSWORD": unquote(url.password or ""),
        "HOST": host,
        "PORT": port,
        "OPTIONS": {
            "charset": "utf8mb4",
            "isolation_level": "read committed",
            "sql_mode": "STRICT_ALL_TABLES",
            "connect_timeout": 3,
            "tls": tls,
        },
    }


def _options(variable: str, url: SplitResult) -> dict[str, str]:
    options = {
        SOCKET if name in ("socket", "unix-socket") else mysql_tls.option_name(name): value
        for name, value in parse_qsl(url.query, keep_blank_values=True)
    }
    environment.check_options(variable, options, (*mysql_tls.OPTIONS, SOCKET), mysql_tls.FILES)
    return options


def _address(variable: str, url: SplitResult, socket: str | None) -> tuple[str, int | None]:
    """A host and a port, or the path of a Unix socket alone."""
    host = unquote(url.hostname or "")
    if socket is None and host.startswith("/"):
        return host, None
    if socket is None and host:
        # The driver takes "localhost" to mean a Unix socket, and would ignore the port.
        return "127.0.0.1" if host == "localhost" else host, url.port or 3306
    if socket and socket.startswith("/") and host in ("", "localhost"):
        return socket, None
    raise ImproperlyConfigured(
        f"{variable} must name either a host, as in {EXAMPLE_URL}, or the whole path of a socket, "
        f"as in mysql://user:password@/name?{SOCKET}=/run/mysqld/mysqld.sock"
    )
