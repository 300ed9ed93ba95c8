import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import databases, environment
from tickwork.common.mysql_tls import Mode


def test_without_a_url_the_database_is_a_file_in_the_data_folder():
    assert databases.database()["NAME"] == environment.home() / "tickwork.sqlite3"


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("mysql://a%40b:p%2F%23%25@db:3307/tick", ["a@b", "p/#%", "db", 3307, "tick"]),
        ("mysql://ann@[::1]/tick", ["ann", "", "::1", 3306, "tick"]),
        ("mysql://ann@localhost:3307/tick", ["ann", "", "127.0.0.1", 3307, "tick"]),
        ("mysql://ann@/tick?unix_socket=/run/My.sock", ["ann", "", "/run/My.sock", None, "tick"]),
        ("mysql://ann@localhost/t?socket=/run/My.sock", ["ann", "", "/run/My.sock", None, "t"]),
        ("mysql://ann@%2Frun%2FMy.sock/tick", ["ann", "", "/run/My.sock", None, "tick"]),
    ],
)
def test_a_url_is_taken_apart(env, url, parts):
    env(DATABASE_URL=url)
    found = databases.database()
    assert [found[part] for part in ("USER", "PASSWORD", "HOST", "PORT", "NAME")] == parts


@pytest.mark.parametrize(
    ("query", "mode"),
    [
        ("", Mode.PREFERRED),
        (f"ssl_ca={__file__}", Mode.VERIFY_IDENTITY),
        (f"ssl-cert={__file__}", Mode.REQUIRED),
        ("ssl-mode=DISABLED", Mode.DISABLED),
        ("ssl_mode=required", Mode.REQUIRED),
        ("sslMode=VERIFY_CA", Mode.VERIFY_CA),
        ("sslmode=verify-full", Mode.VERIFY_IDENTITY),
    ],
)
def test_a_tls_mode_is_read_in_its_usual_spellings(env, query, mode):
    env(DATABASE_URL=f"mysql://ann@db/tick?{query}")
    assert databases.database()["OPTIONS"]["tls"].mode == mode


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgres://ann:hunter2@db/tick", "must look like"),
        ("mysql://ann:hunter2@db:99999/tick", "must look like"),
        ("mysql://ann:1/hunter2@db/tick", "percent-encoded"),
        ("mysql://ann:1#hunter2@db/tick", "percent-encoded"),
        ("mysql://ann:hunter2@db/", "names no database"),
        ("mysql://ann:hunter2@db/tick?tls=x", "unknown option 'tls'"),
        ("mysql://ann:hunter2@db/tick?ssl_mode=on", "one of DISABLED, PREFERRED, REQUIRED, V"),
        (f"mysql://ann:hunter2@db/t?ssl_mode=DISABLED&ssl_ca={__file__}", "REQUIRED or above"),
        (f"mysql://ann:hunter2@db/tick?ssl_key={__file__}", "ssl_key needs ssl_cert"),
        ("mysql://ann:hunter2@/tick", "either a host"),
        ("mysql://ann:hunter2@db/tick?unix_socket=/run/my.sock", "either a host"),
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
