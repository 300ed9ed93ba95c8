"""Alerts through tinyproxy, which is set to connect to nothing but loopback.

The proxy has the forbidden address, and so has `localhost` when the proxy looks it up.
"""

import json
import os
import socket
import ssl
import subprocess
import sys
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import alerts
from tests.deploy.support import program
from tests.support.certificates import Authority
from tests.support.cluster import Role
from tests.support.receivers import Receiver, closed_port, mail_server
from tests.support.servers import free_port
from tickwork.core.alerts import destinations
from tickwork.core.alerts.sender import guard, proxying
from tickwork.core.alerts.sender.outcome import Outcome
from tickwork.core.alerts.sender.send_request import SendRequest, attempt

FORBIDDEN, ALLOWED = "127.0.0.1", "127.0.0.2"
PASSWORD = "hunter-2"
TINYPROXY = """Listen 127.0.0.1
Port {port}
LogLevel Info
BasicAuth ann hunter-2
Filter "{filter}"
FilterDefaultDeny Yes
"""
# Each line of stdin has a request, and the resolver's answers for names, one for each question.
# A fork sends it, so that the libraries are loaded once.
SENDERS = """
import io, json, os, socket, sys
from tickwork.core.alerts.sender import services, web
from tickwork.core.alerts.sender.__main__ import main

def resolve(host, port, *_, **__):
    found = [host] if host.startswith("127.") else next(answers, "").split()
    if not found:
        raise socket.gaierror
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port)) for each in found]

socket.getaddrinfo = resolve
for line in sys.stdin:
    request, listed = json.loads(line)
    if not os.fork():
        answers, sys.stdin = iter(listed), io.StringIO(json.dumps(request))
        main()
    if os.wait()[1]:
        sys.exit("The sender crashed.")
"""


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    (only := folder / "filter").write_text("^127\\.0\\.0\\.[12]$\n^localhost$\n")
    (file := folder / "tinyproxy.conf").write_text(TINYPROXY.format(port=port, filter=only))
    role = Role([program("tinyproxy"), "-d", "-c", file], {}, folder / "log")
    try:
        role.await_line("Accepting connections")
        role.address = f"{FORBIDDEN}:{port}"
        yield role
    finally:
        role.kill()


@pytest.fixture(scope="module")
def authority():
    with Authority() as authority:
        authority.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.tls.load_cert_chain(*authority.issue("receiver", "DNS:localhost"))
        yield authority


@pytest.fixture(scope="module")
def senders(authority):
    env = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(authority.file))
    env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SENDERS], env=env, **pipes) as process:
        yield process


@pytest.fixture(autouse=True)
def variables(monkeypatch, proxy):
    for name in ("http_proxy", "https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://ann:hunter%2D2@{proxy.address}")


@pytest.fixture(params=["post", "apprise"])
def send(request, senders, proxy):
    """Returns the outcome, with what the proxy was `asked`."""

    def send(url, *answers, networks=(f"{ALLOWED}/32",), **fields):
        url = url.replace("http", "json", 1) if request.param == "apprise" else url
        content = {"body": "{}", "text": {"summary": "x"}, "networks": networks, **fields}
        sent, logged = SendRequest(kind=request.param, url=url, **content), len(proxy.output)
        print(json.dumps([asdict(sent), answers]), file=senders.stdin, flush=True)
        said = senders.stdout.readline()
        assert "hunter" not in said + repr(sent)
        lines = [line for line in proxy.output[logged:].splitlines() if "Request (file" in line]
        asked = [line.partition("): ")[2].rpartition(" HTTP/")[0] for line in lines]
        return SimpleNamespace(**vars(Outcome(**json.loads(said))), asked=asked)

    send.kind = request.param
    return send


@pytest.fixture(params=["http", "https"])
def servers(request, authority):
    """Two on one port."""
    tls = authority.tls if request.param == "https" else None
    with Receiver(FORBIDDEN, tls=tls) as forbidden, Receiver(ALLOWED, forbidden.port, tls) as fine:
        url = f"{request.param}://localhost:{fine.port}/hook"
        yield SimpleNamespace(allowed=fine, forbidden=forbidden, url=url, port=fine.port)


def test_the_proxy_connects_to_the_address_that_was_checked(send, servers):
    sent = send(servers.url, f"{FORBIDDEN} {ALLOWED}", FORBIDDEN)
    assert (sent.error, sent.asked) == ("", [f"CONNECT {ALLOWED}:{servers.port}"])
    [seen] = servers.allowed.requests
    assert seen.headers["Host"] == f"localhost:{servers.port}"
    assert ("Proxy-Authorization" in seen.headers, servers.forbidden.requests) == (False, [])


def test_the_proxy_is_not_asked_for_what_is_private_or_unknown(send, servers):
    for sent, error in [
        (send(servers.url, FORBIDDEN), guard.PRIVATE),
        (send(servers.url.replace("localhost", FORBIDDEN), domains=["*"]), guard.PRIVATE),
        (send(servers.url), proxying.UNRESOLVED),
    ]:
        assert (sent.error, sent.asked, sent.is_permanent) == (error, [], False)
    assert servers.forbidden.requests == []


def test_the_proxy_looks_up_a_trusted_name(send, servers):
    sent = send(servers.url, domains=["localhost"])
    by_name = (
        f"CONNECT localhost:{servers.port}" if "https" in servers.url else f"POST {servers.url}"
    )
    assert (sent.error, sent.asked) == ("", [by_name])
    [seen] = servers.forbidden.requests
    assert "Proxy-Authorization" not in seen.headers


def test_no_proxy_goes_straight_and_not_to_the_proxys_own_address(send, proxy, monkeypatch):
    monkeypatch.setenv("no_proxy", "a.test, localhost, 127.0.0.0/8")
    with Receiver(ALLOWED) as receiver:
        sent = send(f"http://localhost:{receiver.port}/", ALLOWED)
    assert (sent.error, sent.asked, len(receiver.requests)) == ("", [], 1)
    sent = send(f"http://{proxy.address}/")
    assert (sent.error, sent.asked) == (guard.PRIVATE, [])


def test_a_redirect_leads_nowhere_private_and_takes_no_login_along(send, monkeypatch):
    with Receiver(FORBIDDEN) as forbidden, Receiver(ALLOWED) as first, Receiver(ALLOWED) as second:
        monkeypatch.setenv("NO_PROXY", f"{ALLOWED}:{second.port}")
        first.status, first.headers = 307, {"Location": second.url}
        second.status, second.headers = 307, {"Location": forbidden.url}
        sent = send(first.url)
    is_followed = send.kind == "apprise"
    assert (sent.error == guard.PRIVATE) if is_followed else ("a redirect" in sent.error)
    assert (sent.asked, forbidden.requests) == ([f"POST {first.url}"], [])
    assert ["Proxy-Authorization" in each.headers for each in second.requests] == [
        False
    ] * is_followed


def test_the_certificate_is_checked_against_the_name(send, authority):
    with Receiver(ALLOWED, tls=authority.tls) as receiver:
        sent = send(f"https://other.invalid:{receiver.port}/", ALLOWED)
    assert ("certificate" in sent.error, receiver.requests) == (True, [])


def test_a_message_waits_out_any_trouble_with_the_proxy(send, proxy, monkeypatch):
    with closed_port() as closed, Receiver(ALLOWED) as receiver:
        for value, url, error in [
            (proxy.address, receiver.url, proxying.LOGIN_REFUSED),
            (f"ann:hunter3@{proxy.address}", receiver.url, "The proxy"),
            (f"ann:hunter3@{proxy.address}", "https://localhost/", proxying.LOGIN_REFUSED),
            (f"ann:{PASSWORD}@{FORBIDDEN}:{closed}", receiver.url, "The proxy cannot be reached"),
            (f"ann:{PASSWORD}@proxy.invalid", receiver.url, "The proxy's host name"),
            (f"socks5://ann:{PASSWORD}@{proxy.address}", receiver.url, "HTTP_PROXY: Give it as"),
            (f"http://ann:1/{PASSWORD}@{proxy.address}", receiver.url, "percent-encoded"),
        ]:
            for name in ("http_proxy", "https_proxy"):
                monkeypatch.setenv(name, value)
            url = url.replace("localhost", f"{ALLOWED}:{receiver.port}")
            sent = send(url)
            assert (error in sent.error, sent.is_permanent) == (True, False), sent
        assert receiver.requests == []


def test_a_proxy_that_refuses_an_address_is_explained(send):
    with socket.create_server(("127.0.0.3", 0)) as unlisted:
        url = f"https://localhost:{unlisted.getsockname()[1]}/"
        sent = send(url, "127.0.0.3", networks=["127.0.0.3/32"])
    assert ("answered 403" in sent.error, "ALERT_DOMAINS" in sent.error) == (True, True)
    assert not sent.is_permanent


def test_the_operators_ping_takes_the_proxy_and_mail_does_not(proxy):
    with Receiver() as watcher, mail_server() as server:
        assert attempt(SendRequest(kind="get", url=watcher.url, networks=None)).error == ""
        logged, mail = proxy.output.count("Request (file"), {"recipients": ["a@example.com"]}
        url, headers = f"smtp://{server.address}", {"From": "b@example.com"}
        attempt(SendRequest(kind="mail", url=url, networks=None, headers=headers, **mail))
    assert "tinyproxy" in watcher.requests[0].headers["Via"]
    assert (len(server.mails), proxy.output.count("Request (file")) == (1, logged)


def test_only_a_plain_name_in_a_known_or_listed_domain_is_trusted():
    hosts = """hooks.slack.com a.corp.test notslack.com slack.com.a.test a.test#.slack.com
        127.0.0.1 0x7f.1 2130706433 ::1 localhost a.localhost intranet""".split()  # noqa: SIM905
    assert [host for host in hosts if proxying.is_trusted(host, ["corp.test"])] == hosts[:2]
    assert [host for host in hosts if proxying.is_trusted(host, ["*"])] == hosts[:4]


def test_the_setting_lists_domains(monkeypatch, settings):
    monkeypatch.setenv("TICKWORK_ALERT_DOMAINS", " *.Corp.internal, .b.test,*")
    assert alerts.alert_domains() == ["corp.internal", "b.test", "*"]
    settings.TICKWORK_ALERT_DOMAINS = ["corp.internal"]
    assert not destinations.is_out_of_reach("https://chat.corp.internal/hook")
    for bad in ("https://a.test", "a.test:443", "127.0.0.1"):
        monkeypatch.setenv("TICKWORK_ALERT_DOMAINS", bad)
        with pytest.raises(ImproperlyConfigured, match="TICKWORK_ALERT_DOMAINS must list"):
            alerts.alert_domains()
