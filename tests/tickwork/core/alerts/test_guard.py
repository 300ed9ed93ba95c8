"""Addresses that are not ours are only judged. Connections go to our own servers alone."""

import json
import socket
import subprocess
import sys
from dataclasses import asdict
from ipaddress import ip_address, ip_network

import pytest

from tests.support.receivers import Receiver
from tickwork.core.alerts.sender import guard
from tickwork.core.alerts.sender.send_request import SendRequest, Undelivered, run

ALLOWED = ["127.0.0.1/32"]
# A sender whose resolver gives these answers, one for each question.
WITH_FAKE_DNS = """
import socket, sys
from tickwork.core.alerts.sender.__main__ import main
answers = iter(sys.argv[1:])
socket.getaddrinfo = lambda host, port, *_, **__: [
    (socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port)) for each in next(answers).split(",")
]
main()
"""


@pytest.fixture
def servers():
    """Two on one port: the first is in the allowed range, and the second is not."""
    with Receiver("127.0.0.2") as forbidden, Receiver("127.0.0.1", forbidden.port) as allowed:
        yield allowed, forbidden


def post(url, **fields):
    return SendRequest(**{"kind": "post", "url": url, "networks": ALLOWED, "body": "{}", **fields})


def test_only_public_addresses_are_allowed():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1
        192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1
        ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1"""
    public = "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::93.184.216.34"
    everything = f"{private} {public}".split()
    assert [each for each in everything if guard.is_allowed(ip_address(each), [])] == public.split()


def test_the_operators_ranges_are_allowed_however_an_address_is_written():
    networks = [ip_network("10.0.8.0/24"), ip_network("fd00::/8")]
    hosts = ["10.0.8.1", "::ffff:10.0.8.1", "012.0.2049", "fd00::1", "10.0.9.1"]
    allowed = [guard.is_allowed(guard.written_address(host), networks) for host in hosts]
    assert allowed == [True, True, True, True, False]


@pytest.mark.parametrize("host", ["127.0.0.2", "0x7f.2", "2130706434"])
def test_a_forbidden_server_is_not_connected_to(servers, host):
    with pytest.raises(Undelivered, match="TICKWORK_ALERT_NETWORKS"):
        run(post(f"http://{host}:{servers[1].port}/"))
    assert not servers[1].requests


@pytest.mark.parametrize(
    ("answers", "reached"),
    [(["127.0.0.2"], 0), (["127.0.0.1", "127.0.0.2"], 1), (["127.0.0.2,127.0.0.1"], 1)],
    ids=["forbidden", "changes its answer", "both"],
)
def test_dns_cannot_lead_to_a_forbidden_server(servers, answers, reached):
    allowed, forbidden = servers
    request = json.dumps(asdict(post(f"http://receiver.invalid:{allowed.port}/")))
    command = [sys.executable, "-c", WITH_FAKE_DNS, *answers]
    ended = subprocess.run(command, input=request, capture_output=True, text=True, check=False)
    assert json.loads(ended.stdout)["error"] == ("" if reached else guard.PRIVATE)
    assert (len(allowed.requests), len(forbidden.requests)) == (reached, 0)


@pytest.mark.parametrize(
    ("kind", "scheme", "error"), [("post", "http", "a redirect"), ("apprise", "json", "private")]
)
def test_no_redirect_leads_there(servers, kind, scheme, error):
    allowed, forbidden = servers
    allowed.status, allowed.headers = 307, {"Location": forbidden.url}
    with pytest.raises(Undelivered, match=error):
        run(post(f"{scheme}://127.0.0.1:{allowed.port}/", kind=kind, text={"summary": "x"}))
    assert (len(allowed.requests), len(forbidden.requests)) == (1, 0)


def test_files_programs_and_local_sockets_are_closed(tmp_path):
    inspect = guard.Guard([]).inspect
    inspect("open", (socket.__file__, "r", 0))
    for event, arguments in [
        ("open", (tmp_path / "secret_key", "r", 0)),
        ("subprocess.Popen", ("notify-send", [], None, None)),
        ("socket.connect", (None, str(tmp_path / "socket"))),
        ("socket.sendto", (None, ("receiver.invalid", 514))),
    ]:
        with pytest.raises(PermissionError):
            inspect(event, arguments)


def test_a_receiver_that_hangs_is_left_at_the_deadline(receiver):
    receiver.may_answer.clear()
    with pytest.raises(Undelivered, match=r"did not answer within 0\.2 s"):
        run(post(receiver.url, seconds=0.2))
