"""Django's connection settings: MySQL when there is a URL, else SQLite in the data folder."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import SplitResult, unquote

from django.core.exceptions import ImproperlyConfigured

from settings import environment

EXAMPLE_URL = "mysql://user:password@host:3306/name"
PRIMARY, REPLICA = "TICKWORK_DATABASE_URL", "TICKWORK_REPLICA_URL"


def database() -> dict[str, Any]:
    url = environment.url_setting(PRIMARY, ("mysql",), EXAMPLE_URL)
    return _mysql(PRIMARY, url) if url else _sqlite()


def replica() -> dict[str, Any] | None:
    """It is not one of Django's `DATABASES`, so no router and no migration can choose it."""
    if not (url := environment.url_setting(REPLICA, ("mysql",), EXAMPLE_URL)):
        return None
    if not environment.variable(PRIMARY):
        raise ImproperlyConfigured(f"{REPLICA} needs {PRIMARY}: SQLite has no replicas.")
    return _mysql(REPLICA, url)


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
    return {
        "ENGINE": "tickwork.core.db.mysql",
        "NAME": name,
        "USER": unquote(url.username or ""),
        "PASSWORD": unquote(url.password or ""),
        # The driver takes "localhost" to mean a Unix socket, and would ignore the port.
        "HOST": "127.0.0.1" if url.hostname == "localhost" else url.hostname,
        "PORT": url.port or 3306,
        "OPTIONS": {
            "charset": "utf8mb4",
            "isolation_level": "read committed",
            "sql_mode": "STRICT_ALL_TABLES",
            "connect_timeout": 3,
            **_tls(variable, url),
        },
    }


def _tls(variable: str, url: SplitResult) -> dict[str, Any]:
    options = environment.file_options(variable, url, ("ssl_ca",))
    return {"ssl": {"ca": options["ssl_ca"]}, "ssl_mode": "VERIFY_IDENTITY"} if options else {}
