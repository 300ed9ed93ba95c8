"""An agent's connections, against a server that answers what each test tells it to."""

import io
import re
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.certificates import Authority
from tests.support.remote import ConnectProxy, Relay, TlsFront
from tests.support.servers import HOST, free_port
from tickwork import wire
from tickwork.common.errors import Invalid, Outage, TickworkError
from tickwork.common.proxies import Proxy
from tickwork.protocol import AccessEnded, Piece, Result, SessionExpired, Sync
from trigger.remote import gateway
from trigger.remote.addresses import Address
from trigger.remote.gateway import RemoteGateway, enrol
from trigger.remote.server import BadCertificate, Server

OWN = {wire.MARK: "1"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers.get("Authorization"), body))
        if not self.server.answer:
            self.rfile.read()
            return
        status, headers, body = self.server.answer
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def site():
    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        server.requests, server.answer = [], (200, OWN, b"1.5")
        server.url = f"http://{HOST}:{server.server_port}"
        server.handle_error = lambda *_: None  # Clients hang up on purpose.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def authority():
    with Authority() as authority:
        yield authority


def now(url, **options):
    server = Server(url, **options)
    try:
        return RemoteGateway(server, "credential").now()
    finally:
        server.close()


@pytest.mark.parametrize(
    ("given", "understood"),
    [
        (" HTTPS://Cron.Example.com:443/ \n", "https://cron.example.com"),
        ("https://example.com:8443/a b/", "https://example.com:8443/a%20b"),
        ("https://bücher.example/?shard=3", "https://xn--bcher-kva.example?shard=3"),
        ("http://localhost:8000", "http://localhost:8000"),
        ("http://[::1]:8000/", "http://[::1]:8000"),
        ("http://127.0.0.2", "http://127.0.0.2"),
    ],
)
def test_an_address_is_read_as_people_type_it(given, understood):
    assert str(Address.parse(given, allow_http=False)) == understood


@pytest.mark.parametrize(
    "url",
    [
        *("", "cron.example.com", "ftp://example.com", "https://", "https://a b", "https://a..b"),
        *("https://example.com:99999", "https://me:pw@example.com", "https://example.com?a=1"),
        "https://[::1",
    ],
)
def test_what_is_no_address_is_refused(url):
    with pytest.raises(Invalid, match=r"--url: Give the console's address"):
        Address.parse(url, allow_http=True)


@pytest.mark.parametrize("host", ["example.com", "10.0.0.1", "127.0.0.1.example.com", "0.0.0.0"])
def test_plain_http_beyond_loopback_must_be_asked_for(host):
    with pytest.raises(Invalid, match="--allow-http"):
        Address.parse(f"http://{host}", allow_http=False)
    assert not Address.parse(f"http://{host}", allow_http=True).is_secure


@pytest.mark.parametrize(
    ("url", "exempt", "is_proxied"),
    [
        ("https://cron.example.com", "", True),
        ("https://cron.example.com", "a.test, .EXAMPLE.com", False),
        ("https://cron.example.com", "example.com:443", False),
        ("https://cron.example.com", "example.com:8443,ample.com", True),
        ("https://cron.example.com", "*", False),
        ("https://10.1.2.3", "10.0.0.0/8", False),
        ("https://10.1.2.3", "192.168.0.0/16,::1", True),
        ("http://cron.example.com", "", False),
    ],
)
def test_no_proxy_exempts_hosts_domains_and_ranges(monkeypatch, url, exempt, is_proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", exempt)

    proxy = Address.parse(url, allow_http=True).proxy()

    assert proxy == (Proxy("proxy.example", 3128, {}) if is_proxied else None)


@pytest.mark.parametrize("proxy", ["socks5://me:hunter2@proxy", "http://me:hunter2/x@proxy:1"])
def test_a_bad_proxy_is_refused_without_its_password(monkeypatch, proxy):
    monkeypatch.setenv("https_proxy", proxy)
    with pytest.raises(Invalid, match="HTTPS_PROXY") as refusal:
        Server("https://cron.example.com")
    assert "hunter2" not in str(refusal.value)


def test_a_private_authority_is_trusted_only_if_it_is_named(site, authority, tmp_path):
    with TlsFront(site.server_port, authority.server) as front:
        for options in ({}, {"ca_file": str(authority.stranger)}):
            with pytest.raises(BadCertificate, match=r"certificate of https.* --ca-file\.$"):
                now(front.url, **options)
        with pytest.raises(BadCertificate, match="mismatch"):
            now(f"https://localhost:{front.port}", ca_file=str(authority.file))
        assert not site.requests

        assert now(front.url, ca_file=str(authority.file)) == 1.5
        with pytest.raises(Invalid, match=r"Cannot read .*No such file"):
            now(front.url, ca_file=str(tmp_path / "none"))
        with pytest.raises(Invalid, match="holds no certificate"):
            now(front.url, ca_file=str(authority.server.key))


def test_a_proxy_gets_its_password_and_never_the_credential(site, authority, monkeypatch):
    with TlsFront(site.server_port, authority.server) as front, ConnectProxy(front.port) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        remote = RemoteGateway(Server(front.url, str(authority.file)), "credential")
        assert [remote.now() for _ in range(3)] == [1.5] * 3
        assert proxy.connections == 1
        proxy.hang_up()
        assert remote.now() == 1.5
        remote.server.close()

        assert b"credential" not in proxy.sent
        assert b"Proxy-Authorization" not in front.sent
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("word", "wrong"))
        with pytest.raises(Outage, match=rf"through the proxy {HOST}:\d+: .*407") as outage:
            now(front.url, ca_file=str(authority.file))
        assert "wrong" not in str(outage.value)


def test_calls_go_below_the_path_of_the_address(site):
    now(f"{site.url}/cron/?shard=2")
    assert site.requests == [("/cron/gateway/v1/now?shard=2", "Bearer credential", b"{}")]


@pytest.mark.parametrize("status", [200, 302, 307, 401, 403, 404, 409, 502, 504])
def test_no_answer_but_the_gateways_own_is_a_verdict(site, status):
    verdict = wire.encode(wire.Failure("access_ended", "Revoked."))
    site.answer = status, {"Location": f"{site.url}/elsewhere"}, verdict

    with pytest.raises(Outage, match=f"status {status}"):
        now(site.url)

    assert len(site.requests) == 1


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (401, b'{"error": "access_ended", "detail": "No\\n\\u001b[2J."}', AccessEnded),
        (409, b'{"error": "session_expired", "detail": "No.", "later": 1}', SessionExpired),
        (400, b'{"error": "of a later release", "detail": "No."}', TickworkError),
        (401, b"<html>A proxy's own page</html>", Outage),
        (200, b"<html>", Outage),
    ],
)
def test_the_gateways_refusals_are_told_apart(site, status, body, error):
    site.answer = status, OWN, body
    with pytest.raises(TickworkError) as raised:
        now(site.url)
    assert raised.type is error
    assert str(raised.value).isprintable()


def test_silence_a_closed_port_and_the_wrong_scheme_are_outages(site):
    with pytest.raises(Outage, match=r"^Cannot reach http://.*: Connection refused\.$"):
        now(f"http://{HOST}:{free_port()}")
    with pytest.raises(Outage, match=r"TLS failed|does not answer"):
        Server(f"https://{HOST}:{site.server_port}").call("now", b"{}", timeout=0.3)
    site.answer = None
    with pytest.raises(Outage, match="it does not answer"):
        Server(site.url).call("now", b"{}", timeout=0.05)


def test_a_file_that_is_cut_short_is_an_outage(site):
    site.answer = 200, {**OWN, "Content-Length": 100, "Connection": "close"}, b"half"
    with pytest.raises(Outage, match="cut short"):
        list(RemoteGateway(Server(site.url), "credential").get_blob("s", "t", "c"))
    with pytest.raises(Outage, match="cut short"):
        Server(site.url).download("agent.pyz", io.BytesIO())
    assert site.requests[-1][:2] == ("/agent.pyz", None)


def test_a_join_token_goes_to_nothing_but_tickwork(site, monkeypatch):
    site.answer = 404, {}, b"Not found"
    with pytest.raises(Outage, match=r"not as Tickwork does\. Check --url"):
        enrol(Server(site.url), "the-token", "far", "credential")
    assert site.requests == [("/gateway/v1/hello", None, b"{}")]

    pauses = []
    monkeypatch.setattr(gateway.time, "sleep", pauses.append)
    with Relay(free_port()) as front, pytest.raises(Outage, match="502"):
        enrol(Server(f"http://{HOST}:{front.port}"), "the-token", "far", "credential")
    assert len(pauses) == 4
    assert pauses == sorted(pauses)


def test_many_results_are_sent_in_several_calls(site):
    site.answer = 200, OWN, b"{}"
    results = [Result(str(number), "exited", 0.0, 0.0, error="\udc80") for number in range(250)]
    remote = RemoteGateway(Server(site.url), "credential")

    remote.sync(Sync("session", results=results, room=3))
    remote.server.close()

    sent = [wire.Decoder().decode(dict[str, Sync], body)["request"] for *_, body in site.requests]
    assert [(len(each.results), each.room) for each in sent] == [(100, 0), (100, 0), (50, 3)]
    assert [r.token for each in sent for r in each.results] == [r.token for r in results]


def test_another_calls_answer_is_an_outage_and_ends_its_connection(site):
    with Relay(site.server_port) as relay:
        server = Server(f"http://{HOST}:{relay.port}")
        site.answer = (200, {wire.MARK: "0123456789abcdef"}, b"1.5")
        with pytest.raises(Outage, match="the answer to another call"):
            RemoteGateway(server, "credential").now()

        site.answer = (200, OWN, b"2.5")
        assert RemoteGateway(server, "credential").now() == 2.5
        server.close()

    marks = re.findall(rb"Tickwork-Gateway: (\w+)", bytes(relay.sent))
    assert relay.connections == len(set(marks)) == 2


def test_a_piece_whose_answer_is_lost_is_soon_given_up_and_then_waited_for_longer(
    site, monkeypatch
):
    monkeypatch.setattr(gateway, "TIMEOUT", 0.05)
    server, timeouts = Server(site.url), []
    remote, call = RemoteGateway(server, "credential"), server.call
    monkeypatch.setattr(server, "call", lambda *given: timeouts.append(given[3]) or call(*given))
    put = partial(remote.put_blob, Piece("token", "file", 4, "0" * 64, 0), b"data")
    site.answer = None
    for _ in range(3):
        with pytest.raises(Outage, match="does not answer"):
            put()

    assert timeouts[0] == pytest.approx(0.05, abs=0.001)
    assert timeouts[2] >= 2 * timeouts[1] >= 4 * timeouts[0]
