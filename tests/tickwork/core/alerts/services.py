"""One TLS server on this machine that stands in for the services, and holds to their rules."""

import json
import os
import ssl
import subprocess
import sys
from contextlib import contextmanager

from tests.support.receivers import Receiver

HOSTS = [
    "events.pagerduty.com",
    "api.opsgenie.com",
    "api.atlassian.com",
    "alert.victorops.com",
    "hooks.slack.com",
    "slack.com",
    "ntfy.sh",
    "discord.com",
    "chat.googleapis.com",
    "api.telegram.org",
    "qyapi.weixin.qq.com",
    "acme.webhook.office.com",
    "prod-1.westus.logic.azure.com",
]
# Senders load this as they start. Whatever the name, they can reach only the stand-in.
RESOLVER = """
import socket
resolve = socket.getaddrinfo
socket.getaddrinfo = lambda *_, **__: resolve("127.0.0.1", {port}, type=socket.SOCK_STREAM)
"""


def shown_text(request):
    """What the service would show of a request. It raises if the service would refuse it."""
    sent = json.loads(request.body)
    match request.headers["Host"]:
        case "events.pagerduty.com" if sent["event_action"] == "resolve":
            return sent["dedup_key"]
        case "events.pagerduty.com":
            assert len(sent["dedup_key"]) <= 255
            return at_most(1024, sent["payload"]["summary"])
        case "hooks.slack.com" | "slack.com":
            return sent.get("text") or sent["attachments"][0]["text"]
        case "discord.com":
            return at_most(2000, sent["content"])
        case "ntfy.sh":
            at_most(8000, request.body)
            return at_most(4096, sent["message"].encode()).decode()
        case "api.telegram.org":
            return at_most(4096, sent["text"])
        case "qyapi.weixin.qq.com":
            return at_most(2048, sent["text"]["content"].encode()).decode()
        case "prod-1.westus.logic.azure.com":
            return sent["attachments"][0]["content"]["body"][-1]["text"]
        case _:
            assert sent.keys() == {"text"}
            return at_most(28_000, sent["text"].encode()).decode()


def at_most(size, text):
    assert 0 < len(text) <= size
    return text


def answer(request):
    try:
        shown_text(request)
    except (AssertionError, KeyError):
        return 400, b"invalid_payload"
    is_slack_hook = request.headers["Host"] == "hooks.slack.com"
    return 200, b"ok" if is_slack_hook else b'{"ok": true, "errcode": 0}'


@contextmanager
def stand_in(folder, monkeypatch):
    public, private = folder / "ca.pem", folder / "key.pem"
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
    files = ["-addext", names, "-keyout", private, "-out", public]
    subprocess.run([*new.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(public, private)
    with Receiver(tls=tls) as server:
        server.answer = answer
        (folder / "sitecustomize.py").write_text(RESOLVER.format(port=server.port))
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        monkeypatch.setenv("SSL_CERT_FILE", str(public))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(public))
        is_loaded = "import socket; assert socket.getaddrinfo.__module__ == 'sitecustomize'"
        subprocess.run([sys.executable, "-P", "-c", is_loaded], check=True)
        yield server
