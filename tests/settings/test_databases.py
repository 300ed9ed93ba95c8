import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import databases, environment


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
