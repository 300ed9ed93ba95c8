"""What some nodes can do and others cannot. A run needs at most one such capability.

Each node lists its own when it joins. Their names are stored, and sent between releases.
"""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

CELERY, SQL, CONTAINERS = "celery", "sql", "containers"
ENGINES = ("podman", "docker")  # A node that has containers also lists its engine.


class Capability(NamedTuple):
    title: str  # It follows "no live node has".
    requirement: str  # What to give to `pip install`.
    modules: tuple[str, ...]  # Any one of them will do.
    base: str = ""  # A capability that it needs too.


def _driver(title: str, requirement: str, *modules: str) -> Capability:
    return Capability(f"SQLAlchemy with {title}", requirement, modules, SQL)


# Those that come from a Python package. A driver's is named after its part of a URL's scheme.
PACKAGES = {
    CELERY: Capability("Celery", "'celery[redis]'", ("celery",)),
    SQL: Capability("SQLAlchemy", "'sqlalchemy>=2'", ("sqlalchemy",)),
    "sql-mysql": _driver("a driver for MySQL", "pymysql", "MySQLdb", "pymysql"),
    "sql-mysqldb": _driver("mysqlclient", "mysqlclient", "MySQLdb"),
    "sql-pymysql": _driver("PyMySQL", "pymysql", "pymysql"),
    "sql-postgresql": _driver(
        "a driver for PostgreSQL", "'psycopg[binary]'", "psycopg", "psycopg2"
    ),
    "sql-psycopg": _driver("psycopg", "'psycopg[binary]'", "psycopg"),
    "sql-psycopg2": _driver("psycopg2", "psycopg2-binary", "psycopg2"),
    "sql-hive": _driver("PyHive", "'pyhive[hive_pure_sasl]'", "pyhive"),
    "sql-trino": _driver("Trino's driver", "'trino[sqlalchemy]'", "trino"),
    "sql-pyodbc": _driver("pyodbc", "pyodbc", "pyodbc"),
    "sql-pymssql": _driver("pymssql", "pymssql", "pymssql"),
    "sql-oracledb": _driver("oracledb", "oracledb", "oracledb"),
}
_OTHER_SCHEMES = {"mariadb": "mysql", "postgres": "postgresql", "mssql": "pyodbc"}
_OLDEST_MAJORS = {"celery": 5, "sqlalchemy": 2}  # A system's own packages may be older.


def for_database(url: str) -> str:
    """For a driver that is not listed, the node with SQLAlchemy that takes the run must have it."""
    database, _, driver = url.strip().partition("://")[0].partition("+")
    part = driver or _OTHER_SCHEMES.get(database, database)
    names = (f"{SQL}-{part}", f"{SQL}-{database}" if database in ("hive", "trino") else "")
    return next((name for name in names if name in PACKAGES), SQL)


def lack_of(name: str) -> str:
    """The words that follow "no live node has"."""
    if name == CONTAINERS:
        return "a container engine (restart one whose user can run `podman info` or `docker info`)"
    if not (known := PACKAGES.get(name)):
        return name
    requirements = [PACKAGES[known.base].requirement] if known.base else []
    command = " ".join(["pip install", *requirements, known.requirement])
    return f"{known.title} (on one, run {command}, and restart it)"


def installed() -> list[str]:
    """Nothing is imported to find out."""
    found: list[str] = []
    for name, capability in PACKAGES.items():
        if capability.base in ("", *found) and any(map(_is_usable, capability.modules)):
            found.append(name)
    return found


def _is_usable(module: str) -> bool:
    if not ((spec := find_spec(module)) and spec.origin):
        return False
    if module not in _OLDEST_MAJORS:
        return True
    # By the name of its record, as `importlib.metadata` would take an agent's memory for good.
    beside = " ".join(path.name for path in Path(spec.origin).parents[1].glob("*-info"))
    major = re.search(rf"(?i)(?<!\S){module}-(\d+)", beside)
    return not major or int(major[1]) >= _OLDEST_MAJORS[module]
