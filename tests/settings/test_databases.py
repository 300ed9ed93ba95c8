import subprocess
import sys
from contextlib import closing

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import ConnectionHandler, OperationalError

from settings import databases, environment
from tests.support.servers import DatabaseServer


def test_without_a_url_the_database_is_a_file_in_the_data_folder():
    assert databases.database()["NAME"] == environment.home() / "tickwork.sqlite3"


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("mysql://a%40b:p%2F%23%25@db:3307/tick", ["a@b", "p/#%", "db", 3307, "tick"]),
        ("mysql://ann@[::1]/tick", ["ann", "", "::1", 3306, "tick"]),
        ("mysql://ann@localhost:3307/tick", ["ann", "", "127.0.0.1", 3307, "tick"]),
    ],
)
def test_a_url_is_taken_apart(env, url, parts):
    env(DATABASE_URL=url)
    found = databases.database()
    assert [found[part] for part in ("USER", "PASSWORD", "HOST", "PORT", "NAME")] == parts


def test_ssl_ca_asks_for_a_verified_server(env):
    env(DATABASE_URL=f"mysql://ann@db/tick?ssl_ca={__file__}")
    options = databases.database()["OPTIONS"]
    assert (options["ssl"], options["ssl_mode"]) == ({"ca": __file__}, "VERIFY_IDENTITY")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgres://ann:hunter2@db/tick", "must look like"),
        ("mysql://ann:hunter2@db:99999/tick", "must look like"),
        ("mysql://ann:1/hunter2@db/tick", "percent-encoded"),
        ("mysql://ann:1#hunter2@db/tick", "percent-encoded"),
        ("mysql://ann:hunter2@db/", "names no database"),
        ("mysql://ann:hunter2@db/tick?sslca=x", "unknown option 'sslca'"),
        ("mysql://ann:hunter2@db/tick?ssl_ca=", "is not a file"),
    ],
)
def test_a_bad_url_is_refused_without_showing_its_password(env, url, words):
    env(DATABASE_URL=url)
    with pytest.raises(ImproperlyConfigured, match=words) as refusal:
        databases.database()
    assert "hunter2" not in str(refusal.value)


def test_a_missing_driver_says_how_to_install_it(env, monkeypatch):
    env(DATABASE_URL="mysql://ann@db/tick")
    monkeypatch.setitem(sys.modules, "MySQLdb", None)
    with pytest.raises(ImproperlyConfigured, match="pip install mysqlclient"):
        databases.database()


def self_signed(folder, name):
    """A certificate for 127.0.0.1 that is its own authority, and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -addext subjectAltName=IP:127.0.0.1"
    files = ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    return certificate, key


@pytest.fixture
def tls_server(tmp_path, pytestconfig):
    certificate, key = self_signed(tmp_path, "server")
    options = [f"--ssl-cert={certificate}", f"--ssl-key={key}"]
    with DatabaseServer(pytestconfig.getoption("database"), tmp_path / "db", options) as server:
        yield server.create_database("tick"), certificate


@pytest.mark.mysql
def test_only_a_server_signed_by_ssl_ca_is_trusted(env, tls_server, tmp_path, django_db_blocker):
    url, certificate = tls_server

    def cipher(authority):
        env(DATABASE_URL=f"{url}?ssl_ca={authority}")
        connection = ConnectionHandler({"default": databases.database()})["default"]
        with django_db_blocker.unblock(), closing(connection), connection.cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
            return cursor.fetchone()[1]

    assert cipher(certificate)
    with pytest.raises(OperationalError, match="SSL"):
        cipher(self_signed(tmp_path, "stranger")[0])
