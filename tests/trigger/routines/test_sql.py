import sys
import sysconfig
from pathlib import Path

import pytest
from sqlalchemy import make_url

from tests.support.servers import DatabaseServer
from tests.support.waiting import wait_until
from tests.trigger.routines.servers import PostgresServer

ENDLESS = {
    "sqlite": "WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i FROM n) SELECT count(*) FROM n",
    "mysql": "SELECT SLEEP(300)",
    "postgresql": "SELECT pg_sleep(300)",
}
SLEEPERS = {
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'",
    "postgresql": "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
}


class Database:
    def __init__(self, routines, url, server=None):
        self.routines, self.url, self.server = routines, url, server
        self.kind = url.partition(":")[0]

    def log_of(self, *statements, env=None, **fields):
        return self.routines.log_of(sql(*statements, **fields), urls={"DB": self.url}, env=env)

    def failure_of(self, *statements):
        return self.routines.failure_of(sql(*statements), urls={"DB": self.url})


def sql(*statements, **fields):
    return {"sql": {"connection": "DB", "statements": list(statements), **fields}}


@pytest.fixture(scope="module")
def sqlite(routines):
    return Database(routines, f"sqlite:///{routines.node.shared}/data.db")


@pytest.fixture(scope="module")
def mariadb(routines, tmp_path_factory):
    with DatabaseServer("mariadb", tmp_path_factory.mktemp("mariadb")) as server:
        yield Database(routines, server.create_database("shop"), server)


@pytest.fixture(scope="module")
def postgresql(routines):
    with PostgresServer() as server:
        yield Database(routines, server.url, server)


@pytest.fixture(params=["sqlite", "mariadb", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)


def test_statements_get_bound_values_and_commit_together_or_not_at_all(database):
    awkward = "é'); DROP TABLE notes; -- :n %s"
    log = database.log_of(
        "CREATE TABLE notes (n INTEGER, note VARCHAR(99), due TIMESTAMP NULL)",
        "INSERT INTO notes VALUES (:n, :note, :due), (:as_text, :nothing, NULL)",
        bind={
            "n": "${N:json}",
            "note": "${NOTE}",
            "due": "${DUE:time}",
            "as_text": "2",
            "nothing": None,
        },
        env={"N": "1", "NOTE": awkward, "DUE": "2030-01-31T09:30:00Z"},
    )
    assert log.endswith("\n2 rows affected\nCommitted.\n")

    cause = database.failure_of("DELETE FROM notes", "SELECT * FROM absent")
    assert cause.startswith("Statement 2 failed: ")
    assert "absent" in cause

    log = database.log_of("SELECT * FROM notes WHERE 'a%' LIKE '%' ORDER BY n")
    assert f"\nn\tnote\tdue\n1\t{awkward}\t2030-01-31 09:30:00" in log
    assert "\n2\tNULL\tNULL\n2 rows\n" in log


def test_a_stop_cancels_the_query_and_nothing_follows(database, routines):
    definition = sql(ENDLESS[database.kind], "SELECT 2")
    token = routines.start(definition, urls={"DB": database.url})
    routines.node.wait_for_log(token, "[1]")
    if database.server:
        wait_until(lambda: database.server.execute(SLEEPERS[database.kind]), "the query")
    log = routines.stop(token).log
    assert "[2]" not in log
    assert "Committed" not in log
    assert "Could not cancel" not in log
    if database.server:
        assert not database.server.execute(SLEEPERS[database.kind])


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("mariadb", "SELECT repeat('~', 10000) FROM seq_1_to_20000"),
        ("postgresql", "SELECT repeat('~', 10000) FROM generate_series(1, 20000)"),
    ],
)
def test_many_rows_are_counted_in_flat_memory(request, routines, name, query):
    token = routines.start(sql(query), urls={"DB": request.getfixturevalue(name).url})
    ended, log = routines.outcome(token)
    assert "\n20,000 rows, the first 20 shown\n" in log
    # No letter, as a cut value is masked if it ends as a form of the random password begins.
    assert log.count("~" * 200 + "...\n") == 20
    assert ended.peak_memory < 160 * 2**20


@pytest.mark.parametrize("statement", ["CALL half_done()", "DO 1; SELECT * FROM absent"])
def test_an_error_after_a_first_result_is_not_lost(mariadb, statement):
    mariadb.server.execute(
        "CREATE OR REPLACE PROCEDURE shop.half_done() BEGIN SELECT 1; SELECT * FROM absent; END"
    )
    assert "absent' doesn't exist" in mariadb.failure_of(statement)


def test_statements_can_run_outside_a_transaction(postgresql):
    assert "transaction block" in postgresql.failure_of("VACUUM pg_am")
    log = postgresql.log_of("VACUUM pg_am", "SELECT now(), gen_random_uuid()", transaction=False)
    assert log.startswith("[1] VACUUM pg_am\nDone\n")


def test_the_password_is_masked_by_itself(postgresql):
    password = make_url(postgresql.url).password
    assert password not in postgresql.log_of(f"SELECT '{password}'")
    assert password not in postgresql.failure_of(f"SELECT '{password}'::int")


def test_a_refused_login_is_the_cause(routines, mariadb):
    url = make_url(mariadb.url).set(password="not-the-password").render_as_string(False)
    cause = Database(routines, url).failure_of("SELECT 1")
    assert cause.startswith("Cannot connect: ")
    assert "Access denied" in cause


def test_a_missing_value_is_found_before_anything_runs(sqlite):
    assert sqlite.failure_of("SELECT 1", "SELECT :day").startswith("`bind` has no value for :day")


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("postgresql:///shop", "pip install 'psycopg[binary]'"),
        ("nonsense:///shop", "Check its spelling"),
        ("no URL", "The secret DB is not a URL"),
    ],
)
def test_a_url_without_a_driver_says_what_to_do(routines, tmp_path, url, advice):
    packages = Path(sysconfig.get_path("purelib"))
    for package in packages.iterdir():
        if not package.name.startswith("psycopg"):
            (tmp_path / package.name).symlink_to(package)
    path = [str(tmp_path) if folder == str(packages) else folder for folder in sys.path]
    assert advice in routines.failure_of(sql("SELECT 1"), urls={"DB": url}, import_path=path)


def test_files_are_opened_as_the_tasks_user(routines, tmp_path):
    closed = tmp_path / "closed"
    closed.mkdir(mode=0o500)
    cause = Database(routines, f"sqlite:///{closed}/data.db").failure_of("CREATE TABLE t (n)")
    assert "unable to open database file" in cause
    assert not list(closed.iterdir())


def test_a_parameter_inside_quotes_is_refused(mariadb):
    definition = sql("SELECT 'it\\'s', '%:term%'", bind={"term": "a"})
    cause = mariadb.routines.failure_of(definition, urls={"DB": mariadb.url})
    assert cause.startswith(":term stands inside quotes")
    assert "a\t12:30" in mariadb.log_of("-- don't\nSELECT :term, '12:30'", bind={"term": "a"})


def test_naming_an_authority_rules_out_plain_text(postgresql):
    url = f"{postgresql.url}?sslrootcert=/etc/ssl/certs/ca-certificates.crt"
    cause = postgresql.routines.failure_of(sql("SELECT 1"), urls={"DB": url})
    assert "server does not support SSL, but SSL was required" in cause
