"""Django's connection settings: MySQL when there is a URL, else SQLite in the data folder."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import SplitResult, unquote

from django.core.exceptions import ImproperlyConfigured

from settings import environment

EXAMPLE_URL = "mysql://user:password@host:3306/name"


def database() -> dict[str, Any]:
    url = environment.url_setting("TICKWORK_DATABASE_URL", ("mysql",), EXAMPLE_URL)
    return _mysql(url) if url else _sqlite()


def _sqlite() -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": environment.home() / "tickwork.sqlite3",
        "OPTIONS": {
            # SQLite has no row locks: taking the write lock up front stands in for them.
            "transaction_mode": "IMMEDIATE",
            "timeout": 10,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def _mysql(url: SplitResult) -> dict[str, Any]:
    if not find_spec("MySQLdb"):
        raise ImproperlyConfigured(
            "TICKWORK_DATABASE_URL names MySQL, but its driver is missing. "
            "Install it with: pip install mysqlclient"
        )
    if not (name := unquote(url.path.lstrip("/"))):
        raise ImproperlyConfigured(f"TICKWORK_DATABASE_URL names no database, as in {EXAMPLE_URL}")
    return {
        "ENGINE": "django.db.backends.mysql",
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
            **_tls(url),
        },
    }


def _tls(url: SplitResult) -> dict[str, Any]:
    options = environment.file_options("TICKWORK_DATABASE_URL", url, ("ssl_ca",))
    return {"ssl": {"ca": options["ssl_ca"]}, "ssl_mode": "VERIFY_IDENTITY"} if options else {}
