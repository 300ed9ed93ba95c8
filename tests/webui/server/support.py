import os
import signal
import socket
from contextlib import closing, contextmanager, suppress
from http.client import HTTPResponse

import httpx
import psutil
from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from websockets.sync.client import connect

from tests.support.cluster import QUICK, Role, tickwork
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until
from tickwork.core.accounts import tokens

MIB = 1024 * 1024
P = "/api/v1/projects/default"


class Web(Role):
    """A real `tickwork web`, ready for requests."""

    def __init__(self, folder, *, workers=1, **env):
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        command = tickwork("web", f"--bind={HOST}:{self.port}", f"--workers={workers}")
        super().__init__(command, {**os.environ, **QUICK, **env}, folder / f"web-{self.port}.log")

    def __enter__(self):
        try:
            wait_until(self.is_healthy, f"the web node to answer; see {self.log}", timeout=60)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.http.close()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def is_healthy(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200
        return False

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def peak_memory(self):
        [worker] = self.workers
        with open(f"/proc/{worker.pid}/status") as status:  # noqa: PTH123
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))

    def connect(self, path, headers, *, origin=True, host=None):
        """Open a WebSocket, by default as one of the console's pages would."""
        return connect(
            f"ws://{host or f'{HOST}:{self.port}'}{path}",
            sock=socket.create_connection((HOST, self.port)),
            origin=self.url if origin is True else origin,
            additional_headers=headers,
            open_timeout=60,
        )

    @contextmanager
    def begin(self, method, path, headers):
        """Send a request's head, and leave its body to the test."""
        lines = [f"{method} {path} HTTP/1.1", f"Host: {HOST}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        with closing(socket.create_connection((HOST, self.port), timeout=60)) as connection:
            connection.sendall("\r\n".join([*lines, "", ""]).encode())
            yield connection


def answer_on(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(
            response.status, headers=response.getheaders(), content=response.read()
        )


def with_token():
    return {"Authorization": f"Bearer {tokens.create_for_superuser('test')}"}


def signed_in():
    client = Client()
    client.force_login(User.objects.get_or_create(username="admin", is_superuser=True)[0])
    session = client.cookies[settings.SESSION_COOKIE_NAME].value
    csrf = "c" * 32
    return {
        "Cookie": f"{settings.SESSION_COOKIE_NAME}={session}; {settings.CSRF_COOKIE_NAME}={csrf}",
        "X-CSRFToken": csrf,
    }
