"""Receivers of alerts on this machine: a web server and a mail server."""

import email.policy
import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.servers import free_port


class Receiver:
    """Keeps every request. While `may_answer` is clear, it leaves them hanging."""

    def __init__(self, host="127.0.0.1", port=0, tls=None):
        self.requests = []
        self.status, self.headers = 200, {}
        self.answer = lambda request: (self.status, b"")
        self.may_answer = threading.Event()
        self.may_answer.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen = SimpleNamespace(path=self.path, headers=self.headers, body=body)
                receiver.requests.append(seen)
                receiver.may_answer.wait()
                with suppress(OSError):  # The sender may have been killed meanwhile.
                    status, text = receiver.answer(seen)
                    self.send_response(status)
                    for name, value in {"Content-Length": len(text), **receiver.headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(text)

            def do_GET(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((host, port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}/hook/s3cret-path"

    @property
    def messages(self):
        return [json.loads(request.body) for request in self.requests]

    @property
    def events(self):
        return [message["event"] for message in self.messages]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()


@contextmanager
def closed_port():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def mail_server(**options):
    """Its `refusals` hold the reply to an address, or to `DATA`."""
    mails, refusals = [], {}

    class Handler:
        async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
            if address not in refusals:
                envelope.rcpt_tos.append(address)
            return refusals.get(address, "250 OK")

        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            if "DATA" in refusals:
                return refusals["DATA"]
            mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
            mails.append(SimpleNamespace(to=envelope.rcpt_tos, mail=mail))
            return "250 OK"

    server = Controller(Handler(), "127.0.0.1", free_port(), ready_timeout=30, **options)
    server.start()
    try:
        yield SimpleNamespace(address=f"127.0.0.1:{server.port}", mails=mails, refusals=refusals)
    finally:
        server.stop()
