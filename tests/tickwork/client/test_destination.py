import pytest

from tests.tickwork.client.support import ScriptedServer, refusal
from tickwork.client import BadSetting, Client, Unreachable, local


@pytest.fixture
def announce(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TICKWORK_HOME", str(tmp_path))
    return lambda url=server.url: local.announced(tmp_path, local.Server(url, "tw_local"))


@pytest.fixture
def other():
    with ScriptedServer() as other:
        yield other


def tokens(server):
    return [seen.headers["Authorization"].removeprefix("Bearer ") for seen in server.seen]


def test_the_local_up_gives_whatever_is_not_set(server, announce, tmp_path):
    with announce():
        for options in [{}, {"url": f"{server.url}/"}, {"token": "tw_own"}]:
            Client(**options).request("GET", "/hold")

    assert tokens(server) == ["tw_local", "tw_local", "tw_own"]
    assert (tmp_path / local.FILE_NAME).stat().st_mode & 0o077 == 0


def test_the_local_token_goes_to_no_other_address(announce, other, monkeypatch):
    monkeypatch.setenv("TICKWORK_URL", other.url)

    with announce(), pytest.raises(BadSetting, match="Set TICKWORK_TOKEN"):
        Client().request("GET", "/hold")

    assert not other.seen


def test_the_local_token_goes_through_no_proxy(server, announce, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")

    with announce():
        Client().request("GET", "/hold")

    assert (tokens(server), tokens(other)) == (["tw_local"], [])


def test_nothing_is_sent_to_where_an_up_used_to_be(server, announce):
    with announce():
        (earlier := Client()).request("GET", "/hold")

    for client in (earlier, Client(), Client(server.url), Client(token="tw_own")):
        with pytest.raises(Unreachable, match="No `tickwork up` is running"):
            client.request("GET", "/hold")
    assert len(server.seen) == 1


def test_a_retry_follows_up_to_its_new_port(server, announce, other):
    server.answers, moved = [refusal(503)], announce(other.url)

    with announce():
        Client(on_retry=lambda error: moved.__enter__()).request("GET", "/hold")
    moved.__exit__(None, None, None)

    assert (len(server.seen), len(other.seen)) == (1, 1)


@pytest.mark.parametrize("content", [b"", b"[]", b'{"url": 1}', b"\xff"])
def test_a_damaged_file_counts_as_none(tmp_path, content):
    (tmp_path / local.FILE_NAME).write_bytes(content)

    assert local.last_announced(tmp_path) is None


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("127.0.0.1:1", "t"),
        ("http://me:hunter2@127.0.0.1:1", "t"),
        ("http://127.0.0.1:hunter2", "t"),
        ("http://127.0.0.1:1", "hunter2\nmore"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(url, token):
    with pytest.raises(BadSetting, match="TICKWORK_") as caught:
        Client(url, token)

    assert "hunter2" not in str(caught.value)
