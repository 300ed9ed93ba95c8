"""A server that gives the answers that a test has scripted, and remembers what it was asked."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer

HANG_UP = None


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes


def answer(body, status=200, **headers):
    return status, body, {name.replace("_", "-"): value for name, value in headers.items()}


def refusal(status, detail="No.", errors=(), **headers):
    return answer({"detail": detail, "errors": list(errors)}, status, **headers)


def a_run(state="queued", attempts=(), **fields):
    absent = ["task", "cause", "reason", "started_at", "finished_at", "node", "exit_code", "parent"]
    return dict.fromkeys([*absent, "step"]) | {
        "id": 2**53,
        "project": "default",
        "state": state,
        "due_at": "2030-01-01T00:00:00Z",
        "attempts": list(attempts),
        "log_complete": False,
        "log_expired": False,
        "params": {},
        "outputs": {},
        "count": 1,
        **fields,
    }


class ScriptedServer(HTTPServer):
    """The last answer is given for ever. An answer may be a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.seen = [answer({})], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(seen := Seen(self.command, self.path, self.headers, body))
        answers = self.server.answers
        reply = answers.pop(0) if len(answers) > 1 else answers[0]
        if reply is HANG_UP:
            return
        status, document, headers = reply(seen) if callable(reply) else reply
        content = document if isinstance(document, bytes) else json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass
