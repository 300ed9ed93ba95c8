"""What each URL gets from a real server, as Tickwork's own database and in the `sql` routine."""

import subprocess
from contextlib import closing, contextmanager

import pytest
from django import db
from sqlalchemy.exc import DBAPIError

from settings import databases
from tests.support.certificates import Authority
from tests.support.cluster import tickwork
from tests.support.servers import HOST, DatabaseServer, free_port
from tests.support.up import plain_env
from trigger.routines import sql_drivers

pytestmark = pytest.mark.mysql
# MariaDB's library, from 3.4 on, checks less on a connection to 127.0.0.1.
REMOTE = "127.0.0.2"
CIPHER = "SHOW SESSION STATUS LIKE 'Ssl_cipher'"


@pytest.fixture(scope="module")
def authority():
    with Authority() as made:
        yield made


@pytest.fixture(scope="module")
def serve(tmp_path_factory, pytestconfig):
    """Starts the module's one server with other options."""
    server = DatabaseServer(pytestconfig.getoption("database"), tmp_path_factory.mktemp("db"))

    @contextmanager
    def serve(*options):
        server.options = [*options, f"--bind-address={HOST},{REMOTE}"]
        with server:
            server.execute("DROP DATABASE IF EXISTS tick")
            yield server, server.create_database("tick").replace(HOST, REMOTE)

    return serve


@pytest.fixture
def outcome(env, django_db_blocker):
    """Gives tls, plain or refused, on which both users of a URL must agree."""

    def own(url):
        env(DATABASE_URL=url)
        connection = db.ConnectionHandler({"default": databases.database()})["default"]
        with django_db_blocker.unblock(), closing(connection), connection.cursor() as cursor:
            cursor.execute(CIPHER)
            return cursor.fetchone()[1]

    def routine(url):
        with sql_drivers.engine_for(sql_drivers.read_url(url, "DB")).connect() as connection:
            return connection.exec_driver_sql(CIPHER).one()[1]

    def try_connecting(connect, url):
        try:
            return "tls" if connect(url) else "plain"
        except (db.OperationalError, DBAPIError, ConnectionError):
            return "refused"

    def outcome(url):
        [agreed] = {try_connecting(connect, url) for connect in (own, routine)}
        return agreed

    return outcome


def presenting(certificate, authority):
    return (
        f"--ssl-cert={certificate.file}",
        f"--ssl-key={certificate.key}",
        f"--ssl-ca={authority.file}",
    )


def test_a_server_without_tls_and_its_socket(serve, outcome, authority):
    socket = authority.folder / "Server.sock"
    with serve(f"--socket={socket}") as (server, url):
        server.execute("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
        for mode in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
            assert outcome(f"{url}?ssl_mode={mode}&ssl_ca={authority.file}") == "refused"
        assert outcome(f"{url}?ssl_mode=REQUIRED") == "refused"
        assert outcome(f"{url}?ssl_ca={authority.file}") == "refused"
        logins = "SELECT 1 FROM mysql.general_log WHERE command_type = 'Connect' AND argument LIKE"
        assert not server.execute(f"{logins} 'user%'")
        assert outcome(url) == outcome(f"{url}?ssl_mode=PREFERRED") == "plain"
        assert server.execute(f"{logins} 'user%'")

        server.execute("CREATE USER ann@localhost; GRANT ALL ON tick.* TO ann@localhost")
        assert outcome(f"mysql://ann@/tick?unix_socket={socket}") == "plain"


def test_a_server_with_tls(serve, outcome, authority):
    ours, another = f"ssl_ca={authority.file}", f"ssl_ca={authority.stranger}"
    expected = {
        "": "tls",
        "ssl-mode=DISABLED": "plain",
        "ssl-mode=REQUIRED": "tls",
        "ssl-mode=VERIFY_IDENTITY": "refused",
        f"ssl-mode=VERIFY_CA&{ours}": "tls",
        f"ssl-mode=VERIFY_CA&{another}": "refused",
        f"ssl-mode=REQUIRED&{another}": "refused",
        ours: "tls",
        another: "refused",
    }
    with serve(*presenting(authority.issue("remote", f"IP:{REMOTE}"), authority)) as (server, url):
        assert {query: outcome(f"{url}?{query}") for query in expected} == expected

        server.execute(f"CREATE USER bo@'{HOST}' REQUIRE X509; GRANT ALL ON tick.* TO bo@'{HOST}'")
        url = f"mysql://bo@{REMOTE}:{server.port}/tick?{ours}"
        client = f"ssl_cert={authority.client.file}&ssl_key={authority.client.key}"
        assert (outcome(url), outcome(f"{url}&{client}")) == ("refused", "tls")


def test_a_certificate_for_another_name(serve, outcome, authority):
    with serve(*presenting(authority.client, authority)) as (_, url):
        assert outcome(f"{url}?ssl_ca={authority.file}") == "refused"
        assert outcome(f"{url}?ssl_mode=REQUIRED") == "tls"


def test_a_server_without_skip_locked_is_refused_by_name(tmp_path):
    commands = [["migrate"], ["doctor"], ["trigger"], ["monitor"], ["worker"]]
    commands += [[role, f"--bind={HOST}:{free_port()}"] for role in ("web", "up")]
    with DatabaseServer("mariadb", tmp_path / "db", ["--version=10.5.27-MariaDB"]) as server:
        settings = {"TICKWORK_DATABASE_URL": server.create_database("tick")}
        env = plain_env(tmp_path, **settings, TICKWORK_SECRET_KEY="k" * 50)
        for command in commands:
            done = subprocess.run(tickwork(*command), env=env, capture_output=True, text=True)
            said = done.stdout + done.stderr
            assert done.returncode == 1, said
            assert "MariaDB 10.5.27 lacks SKIP LOCKED. Tickwork needs MariaDB 10.6" in said
        assert not server.execute("SHOW TABLES FROM tick")
