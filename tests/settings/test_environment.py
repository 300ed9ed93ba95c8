import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import environment
from settings.environment import Timing


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_defaults(env, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    env(HOME="", REDIS_URL=" ", LEASE="")
    assert environment.home() == tmp_path / ".local/share/tickwork"
    assert environment.timing() == Timing(heartbeat=2, lease=15, max_silence=300)
    assert environment.redis_url() is None
    assert environment.secret_key_fallbacks() == []
    assert environment.console_url() == "http://127.0.0.1:8000"


def test_the_data_folder_is_made_private():
    home = environment.home()
    assert mode_of(home) == 0o700
    home.chmod(0o755)
    assert mode_of(environment.home()) == 0o700


def test_a_shared_folder_is_refused_and_left_as_it_is():
    home = environment.home()
    home.chmod(0o1777)
    with pytest.raises(ImproperlyConfigured, match="shared between users"):
        environment.home()
    assert mode_of(home) == 0o1777


@pytest.mark.parametrize("home", ["file", "file/inside", "~no-such-user/data"])
def test_a_data_folder_that_cannot_be_made_is_named(env, monkeypatch, tmp_path, home):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    env(HOME=home)
    with pytest.raises(ImproperlyConfigured, match=f"{home} as the data folder"):
        environment.home()


def test_roles_that_start_together_keep_one_private_key(env, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        [key] = set(pool.map(lambda _: environment.secret_key(), range(8)))
    assert len(key) >= 50
    assert [mode_of(file) for file in environment.home().iterdir()] == [0o600]
    env(HOME=tmp_path / "another")
    assert environment.secret_key() != key


def test_a_damaged_key_file_is_named():
    file = environment.home() / "secret_key"
    file.touch()
    with pytest.raises(ImproperlyConfigured, match="secret_key is empty"):
        environment.secret_key()
    file.unlink()
    file.mkdir()
    with pytest.raises(ImproperlyConfigured, match="secret_key"):
        environment.secret_key()


def test_mysql_needs_a_given_key(env):
    env(DATABASE_URL="mysql://user@db.invalid/tickwork")
    with pytest.raises(ImproperlyConfigured, match="TICKWORK_SECRET_KEY is required"):
        environment.secret_key()
    env(SECRET_KEY="new", SECRET_KEY_FALLBACKS="old, older,")
    assert environment.secret_key() == "new"
    assert environment.secret_key_fallbacks() == ["old", "older"]


@pytest.mark.parametrize("value", ["100", "-1", "one", "1.0", "\N{ARABIC-INDIC DIGIT ONE}"])
def test_a_shard_is_a_number_of_two_digits(env, value):
    assert environment.shard() is None
    env(SHARD=99)
    assert environment.shard() == 99
    env(SHARD=value)
    with pytest.raises(ImproperlyConfigured, match="TICKWORK_SHARD must be a whole number"):
        environment.shard()


def test_an_agent_beats_six_times_in_a_lease(env):
    assert environment.agent_timing() == Timing(5, 30, 30)
    env(AGENT_LEASE=600)
    assert environment.agent_timing() == Timing(10, 600, 600)
    env(AGENT_LEASE=0.5)
    with pytest.raises(ImproperlyConfigured, match="TICKWORK_AGENT_LEASE"):
        environment.agent_timing()


def test_max_silence_follows_a_longer_lease(env):
    env(HEARTBEAT=0.5, LEASE=600)
    assert environment.timing() == Timing(0.5, 600, 600)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("HEARTBEAT", value) for value in ("0", "-1", "soon", "nan", "8")),
        *(("LEASE", value) for value in ("inf", "1e300", "3")),
        ("MAX_SILENCE", "14"),
    ],
)
def test_bad_timing_is_refused_by_name(env, name, value):
    env(**{name: value})
    with pytest.raises(ImproperlyConfigured, match=f"TICKWORK_{name}"):
        environment.timing()


@pytest.mark.parametrize(
    "url", ["redis://cache", "redis://:p%2F@[::1]:6380/2", f"rediss://c/0?ssl_ca_certs={__file__}"]
)
def test_a_good_redis_url_is_kept(env, url):
    env(REDIS_URL=url)
    assert environment.redis_url() == url


@pytest.mark.parametrize(
    "url",
    [
        "cache:6379",
        "http://cache",
        "redis://",
        "redis://:hunter2@cache:port",
        "redis://:hunter2@cache/zero",
        "redis://user:1?hunter2@cache/0",
        "redis://cache/0?timeout=hunter2",
        "rediss://cache/0?ssl_ca_certs=/no/such/file",
    ],
)
def test_a_bad_redis_url_is_refused_without_showing_its_password(env, url):
    env(REDIS_URL=url)
    with pytest.raises(ImproperlyConfigured, match="TICKWORK_REDIS_URL") as refusal:
        environment.redis_url()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "why"),
    [
        *((url, "must look like") for url in ("example.com", "/cron", "https://a.test/cron#x")),
        *((url, "no login and no query") for url in ("https://a@a.test", "https://a.test/c?x=1")),
        *((f"https://a.test/{p}", "may have letters") for p in ("a b", "/a", "a/..", "%41", "a;")),
        *((f"https://a.test/{p}", "mistaken") for p in ("api/", "api/v1/x", "metrics", "healthz")),
    ],
)
def test_a_bad_public_url_is_told_why(env, url, why):
    env(PUBLIC_URL=url)
    with pytest.raises(ImproperlyConfigured, match=f"TICKWORK_PUBLIC_URL .*{why}"):
        environment.public_url()


@pytest.mark.parametrize("path", ["", "/tickwork", "/api/cron-1.x"])
@pytest.mark.parametrize("end", ["", "/"])
def test_a_public_url_may_have_a_path_and_a_closing_slash(env, path, end):
    env(PUBLIC_URL=f"https://a.test{path}{end}")
    assert (environment.public_path(), environment.console_url()) == (path, f"https://a.test{path}")


def test_links_go_to_the_public_url_or_else_to_the_last_address(env, monkeypatch):
    environment.remember_address("[::1]:9000")
    assert environment.console_url() == "http://[::1]:9000"
    for host_name, linked in [("ops-1", "ops-1"), ("d38cc5659e4a", "127.0.0.1")]:
        monkeypatch.setattr(socket, "gethostname", lambda name=host_name: name)
        environment.remember_address("0.0.0.0:9000")
        assert environment.console_url() == f"http://{linked}:9000"
    env(PUBLIC_URL="https://cron.example.com:8443/")
    assert environment.console_url() == "https://cron.example.com:8443"


def test_the_console_answers_to_any_name_only_on_every_interface_with_no_public_url(env):
    loopback = {"localhost", "127.0.0.1", "[::1]"}
    assert set(environment.allowed_hosts("192.0.2.1:80")) == {"192.0.2.1", *loopback}
    assert environment.allowed_hosts("0.0.0.0:80") == ["*"]
    env(PUBLIC_URL="https://cron.example.com")
    assert set(environment.allowed_hosts("0.0.0.0:80")) == {
        "cron.example.com",
        "0.0.0.0",
        *loopback,
    }
