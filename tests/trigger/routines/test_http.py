import json
import os
import pwd
import subprocess
import sys
from base64 import b64encode

import pytest

from tests.support.pythons import OLDEST_FOR_AGENTS, python_of
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until
from tests.trigger.routines.servers import WebServer
from tests.trigger.routines.support import Routines
from tests.trigger.runner.support import temporary_node
from trigger.routines.http_addresses import Address, InvalidAddress, proxy_for

AWKWARD = 'a/b?c&d="é" <${X}>'


@pytest.fixture(scope="module")
def routines():
    """As on an agent: the oldest Python, and no packages."""
    with temporary_node() as node:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "executable", python_of(OLDEST_FOR_AGENTS))
            node.attach(lease=3600)
        yield Routines(node, import_path=[])


@pytest.fixture(scope="module")
def certificate(authority):
    both = authority.folder / "both.pem"
    both.write_text(authority.server.key.read_text() + authority.server.file.read_text())
    return both


def post(url, **fields):
    return {"http": {"method": "post", "url": url, **fields}}


def test_a_bare_url_is_fetched(routines, web):
    assert routines.log_of({"http": web.url}) == f"GET {web.url}\n200 OK\nhello\n"
    [request] = web.received
    assert (request.method, request.headers["Idempotency-Key"]) == ("GET", "the-key")


def test_values_stay_text_in_the_url_a_header_and_json(routines, web):
    definition = post(
        "${BASE}/a/${V}?q=${V}",
        headers={"X-Note": "is ${V}", "idempotency-key": "mine"},
        body={"text": ["${V}", "$${V}"], "count": "${N:json}", "at": "${T:time}"},
    )
    env = {"BASE": web.url, "V": AWKWARD, "N": "7", "T": "2030-01-01T01:00+01:00"}
    routines.log_of(definition, env=env)
    [request] = web.received
    quoted = "a%2Fb%3Fc%26d%3D%22%C3%A9%22%20%3C%24%7BX%7D%3E"
    assert request.path == f"/a/{quoted}?q={quoted}"
    assert request.headers["X-Note"].encode("latin-1").decode() == f"is {AWKWARD}"
    assert request.headers.get_all("Idempotency-Key") == ["mine"]
    assert request.headers["Content-Type"] == "application/json"
    sent = {"text": [AWKWARD, "${V}"], "count": 7, "at": "2030-01-01T00:00:00+00:00"}
    assert json.loads(request.body) == sent


@pytest.mark.parametrize(
    ("content_type", "sent"),
    [
        ("application/x-www-form-urlencoded", b"v=%22%3C%26"),
        ("application/json; charset=utf-8", b'v=\\"<&'),
        ("text/xml", b"v=&quot;&lt;&amp;"),
    ],
)
def test_a_secret_is_escaped_for_a_text_body_and_masked_so(routines, web, content_type, sent):
    definition = post(f"{web.url}/echo", headers={"Content-Type": content_type}, body="v=${V}")
    assert routines.log_of(definition, secrets={"V": '"<&'}).endswith("\nv=***\n")
    assert web.received[0].body == sent


@pytest.mark.parametrize(
    ("path", "header", "cause"),
    [
        ("/", "${LINES}", "The header X would hold a line break"),
        ("/a/${UP}/b", "", "A value in the URL's path cannot be"),
        ("/${ABSENT}", "", "This run has no variable ABSENT"),
    ],
)
def test_a_value_that_cannot_stay_text_sends_nothing(routines, web, path, header, cause):
    definition = post(web.url + path, headers={"X": header})
    env = {"LINES": "a\r\nY: b", "UP": ".."}
    assert routines.failure_of(definition, env=env).startswith(cause)
    assert not web.received


def test_only_accepted_statuses_succeed_and_no_redirect_is_followed(routines, web):
    url = f"{web.url}/status/302"
    assert routines.failure_of({"http": url}) == (
        f"The server answered 302 Found, which leads to {web.url}/"
    )
    assert "302 Found" in routines.log_of({"http": {"url": url, "statuses": [302]}})
    assert len(web.received) == 2


@pytest.mark.parametrize(
    ("url", "location", "shown"),
    [
        (
            "{}/moved",
            "https://ann:hunter2@b.test/new;s=hunter2?t=hunter2",
            "https://b.test/new?...",
        ),
        ("${HOOK}/close", "https://b.test/moved/hunter2/close/", "https://b.test/***/***/close/"),
    ],
)
def test_a_redirect_says_where_it_leads_but_no_secret(routines, web, url, location, shown):
    definition = {"http": {"url": url.replace("{}", web.url), "headers": {"X-To": location}}}
    token = routines.start(definition, secrets={"HOOK": f"{web.url}/moved/hunter2"})
    ended, log = routines.outcome(token)
    assert ended.error == f"The server answered 301 Moved Permanently, which leads to {shown}"
    assert "hunter2" not in log


def test_a_closed_port_is_named_as_the_cause(routines):
    assert "Connection refused" in routines.failure_of({"http": f"http://{HOST}:{free_port()}"})


def test_a_large_answer_is_read_in_flat_memory(routines, web):
    ended, log = routines.outcome(routines.start({"http": f"{web.url}/large"}))
    assert log.endswith(f"\n{'x' * 4096}...\n(The whole answer has 209,715,200 bytes.)\n")
    assert ended.peak_memory < 100 * 2**20


def test_a_secret_at_the_cut_is_not_half_shown(routines, web):
    definition = post(f"{web.url}/echo", body="." * 4088 + "${KEY}")
    assert "hunter" not in routines.log_of(definition, secrets={"KEY": "hunter2-hunter2"})


def test_an_answer_is_unpacked_and_decoded(routines, web):
    assert routines.log_of({"http": f"{web.url}/packed"}).splitlines()[-1] == "привет"


def test_certificates_are_checked(routines, tmp_path):
    public, private = routines.node.shared / "ca.pem", tmp_path / "key.pem"
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", private, "-out", public]
    subprocess.run([*new.split(), *files], check=True, capture_output=True)
    private.write_text(private.read_text() + public.read_text())
    with WebServer(private) as web:
        assert "CERTIFICATE_VERIFY_FAILED" in routines.failure_of({"http": web.url})
        assert "200 OK" in routines.log_of({"http": web.url}, env={"SSL_CERT_FILE": str(public)})


@pytest.mark.parametrize("proxy_has_tls", [False, True])
@pytest.mark.parametrize("server_has_tls", [False, True])
def test_a_proxy_is_used_and_alone_gets_its_password(
    routines, authority, certificate, proxy_has_tls, server_has_tls
):
    with (
        WebServer(certificate if proxy_has_tls else None) as proxy,
        WebServer(certificate if server_has_tls else None) as web,
    ):
        name = "HTTPS_PROXY" if server_has_tls else "HTTP_PROXY"
        env = {name: proxy.url.replace("//", "//ann:a%40b@"), "SSL_CERT_FILE": str(authority.file)}
        url = web.url.replace("//", "//bob:c@") + "/x"
        assert routines.log_of(post(url, body="." * 50_000), env=env).endswith("200 OK\nhello\n")
    [asked] = proxy.received
    assert asked.headers["Proxy-Authorization"] == f"Basic {b64encode(b'ann:a@b').decode()}"
    if server_has_tls:
        assert (asked.method, asked.headers["Authorization"]) == ("CONNECT", None)
        [asked] = web.received
        assert (asked.path, asked.headers["Proxy-Authorization"]) == ("/x", None)
    else:
        assert asked.path == f"{web.url}/x"
    assert asked.headers["Authorization"] == f"Basic {b64encode(b'bob:c').decode()}"
    assert len(asked.body) == 50_000


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", "ended 5 bytes early"),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", "Incomplete"),
        ("HTTP/1.1 200 OK\r\nServer: x\r\n", "hung up"),
        (
            "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 500 Oh\r\n" + "A: b\r\n" * 200 + "\r\n",
            "500 Oh",
        ),
    ],
    ids=["length", "chunks", "headers", "hints"],
)
def test_only_a_whole_and_final_answer_counts(routines, web, answer, cause):
    assert cause in routines.failure_of(post(f"{web.url}/raw", body=answer))


@pytest.mark.parametrize(
    ("url", "authority", "target"),
    [
        ("HTTP://Example.test:80", "example.test", "/"),
        ("https://straße.test/a b/é%2F/./c/../d?q=[1] é#f", "xn--strae-oqa.test", None),
        ("https://[::1]:8443/?", "[::1]:8443", "/?"),
    ],
)
def test_a_url_is_sent_as_a_browser_would(url, authority, target):
    address = Address.parse(url)
    assert address.authority == authority
    assert address.target == (target or "/a%20b/%C3%A9%2F/d?q=[1]%20%C3%A9")


@pytest.mark.parametrize("url", ["a.test", "http://", "http://a b/", "http://a/\nb", "http://a..b"])
def test_a_url_that_names_no_server_is_refused(url):
    with pytest.raises(InvalidAddress):
        Address.parse(url)


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [
        *(
            (text, True)
            for text in ("*", "x, B.test", ".a.b.test", "a.b.test:443", "https://b.test")
        ),
        *((text, False) for text in ("", ",", "st", "10.0.0.0/8", "b.test:80", "http://b.test")),
    ],
)
def test_no_proxy_names_hosts_and_domains(monkeypatch, no_proxy, is_direct):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert (proxy_for(Address.parse("https://a.b.test")) is None) == is_direct


def test_it_runs_as_the_tasks_user_and_pauses_and_stops(routines, web):
    folder = routines.node.shared
    (folder / "json.py").write_text("raise SystemExit('the task chose the code')")
    token = routines.start(
        {"http": f"{web.url}/hang"},
        secrets={"KEY": "hunter2"},
        env={"PYTHONPATH": str(folder), "PYTHONHOME": str(folder)},
        workdir=str(folder),
    )
    wait_until(lambda: web.received, "the request", timeout=60)
    process = routines.process()
    uid = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    assert tuple(process.uids()) == (uid, uid, uid)
    assert process.cwd() == str(folder)
    assert sorted(process.environ()) == ["LANG", "TICKWORK_TREE"]
    assert "hunter2" not in str(process.cmdline())
    routines.node.want(token, "paused")
    routines.node.status(token, phase="paused")
    routines.stop(token)


def test_a_missing_working_folder_is_named(routines, web):
    workdir = f"{routines.node.shared}/absent"
    assert f"working folder {workdir}" in routines.failure_of({"http": web.url}, workdir=workdir)
