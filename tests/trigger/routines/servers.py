"""The servers that routines talk to, each private to the tests."""

import gzip
import os
import pwd
import secrets
import select
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import amqp
import psycopg

from tests.support.servers import HOST, Server, free_port


class Received(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(Received(self.command, self.path, self.headers, body))
        status, headers, pieces = 200, {}, [b"hello"]
        match self.path.partition("?")[0].split("/")[1:]:
            case ["status", number]:
                status, headers = int(number), {"Location": "/"}
            case ["moved", *_]:
                status, headers = 301, {"Location": self.headers["X-To"]}
                pieces = [f"Moved to {self.headers['X-To']}".encode()]
            case ["busy-once"]:
                status = 503 if len(self.server.received) == 1 else 200
            case ["echo"]:
                pieces = [body]
            case ["large"]:
                pieces = [b"x" * 2**20] * 200
            case ["packed"]:
                headers = {"Content-Encoding": "gzip", "Content-Type": "text/plain; charset=koi8-r"}
                pieces = [gzip.compress("привет".encode("koi8-r"))]
            case ["hang"]:
                self.server.released.wait()
            case ["raw"]:
                self.wfile.write(body)
                return
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.writelines(pieces)

    do_GET = do_POST = do_PUT = answer  # noqa: N815

    def do_CONNECT(self):
        self.server.received.append(Received(self.command, self.path, self.headers, b""))
        with socket.create_connection((HOST, int(self.path.rpartition(":")[2]))) as server:
            self.send_response(200)
            self.end_headers()
            other = {server: self.connection, self.connection: server}
            with suppress(OSError):
                while data := (source := select.select([*other], [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__((HOST, 0), _Handler)
        self.received, self.released = [], threading.Event()
        self.url = f"http{'s' if certificate else ''}://{HOST}:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        self.server_close()


class PostgresServer(Server):
    """It refuses to run as root, so under root it runs as nobody, in a folder within reach."""

    def __init__(self):
        super().__init__("postgresql", tempfile.mkdtemp(prefix="tickwork-postgres-", dir="/tmp"))
        self._password = secrets.token_hex(16)
        self.url = f"postgresql://admin:{self._password}@{HOST}:{self.port}/postgres"
        self._as_user = []
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
            self._as_user = ["setpriv", *ids]

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGQUIT)  # SIGTERM would wait for its clients.
        self.stop()
        shutil.rmtree(self.folder)

    def execute(self, sql):
        with psycopg.connect(self.url, autocommit=True) as connection:
            return connection.execute(sql).fetchall()

    def _program(self, name):
        folders = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
        if not (found := shutil.which(name, path=os.pathsep.join(folders))):
            raise RuntimeError("No PostgreSQL found. Install it: sudo apt-get install postgresql")
        return found

    def _prepare(self):
        (self.folder / "password").write_text(self._password)
        (self.folder / "password").chmod(0o644)
        options = ["--no-sync", "--no-locale", "-EUTF8", "-Uadmin", "--auth=scram-sha-256"]
        subprocess.run(
            [*self._as_user, self._program("initdb"), *options, "--pwfile=password", "data"],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def _command(self):
        flags = ["-D", self.folder / "data", "-h", HOST, "-p", str(self.port), "-k", "", "-F"]
        return [*self._as_user, self._program("postgres"), *flags]

    def _answers(self):
        try:
            return self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False


class _PortMapper(Server):
    """Erlang's epmd. RabbitMQ would start one on every interface, and leave it running."""

    def __init__(self, folder):
        super().__init__("epmd", folder)

    def _command(self):
        return [self._program("epmd"), "-address", HOST, "-port", str(self.port)]

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class RabbitServer(Server):
    """`url` is plain, and `tls_url` has a certificate of the authority for 127.0.0.1."""

    def __init__(self, folder, authority):
        super().__init__("rabbitmq", folder)
        self._authority, self._mapper = authority, _PortMapper(folder)
        self._password, self._tls_port = secrets.token_hex(16), free_port()
        self.url = f"amqp://admin:{self._password}@{HOST}:{self.port}//"
        self.tls_url = f"amqps://admin:{self._password}@{HOST}:{self._tls_port}//"

    def start(self):
        self._mapper.start()
        try:
            return super().start()
        except BaseException:
            self._mapper.kill()
            raise

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)  # Nothing in it is worth a slow shutdown.
        self.kill()
        self._mapper.kill()

    def connect(self):
        return amqp.Connection(f"{HOST}:{self.port}", "admin", self._password)

    def _prepare(self):
        settings = {
            "listeners.tcp.1": f"{HOST}:{self.port}",
            "listeners.ssl.1": f"{HOST}:{self._tls_port}",
            "ssl_options.cacertfile": self._authority.file,
            "ssl_options.certfile": self._authority.server.file,
            "ssl_options.keyfile": self._authority.server.key,
            "ssl_options.verify": "verify_peer",
            "ssl_options.fail_if_no_peer_cert": "false",
            "distribution.listener.interface": HOST,
            "default_user": "admin",
            "default_pass": self._password,
        }
        lines = [f"{name} = {value}\n" for name, value in settings.items()]
        (self.folder / "rabbitmq.conf").write_text("".join(lines))

    def _command(self):
        variables = {
            "HOME": self.folder,  # For Erlang's cookie.
            "ERL_EPMD_PORT": self._mapper.port,
            "ERL_EPMD_ADDRESS": HOST,
            "RABBITMQ_NODENAME": "tests@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": self.folder / "rabbitmq.conf",
            "RABBITMQ_CONF_ENV_FILE": self.folder / "none",
            "RABBITMQ_ADVANCED_CONFIG_FILE": self.folder / "none.config",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "RABBITMQ_MNESIA_BASE": self.folder / "data",
            "RABBITMQ_LOG_BASE": self.folder,
            "RABBITMQ_LOGS": "-",
            # Also for the short-lived node that it starts first.
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
            " +sbwt none +sbwtdcpu none +sbwtdio none",
        }
        # The program on the PATH is a wrapper, which insists on the system's user and folders.
        program = self._program("/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server")
        return ["env", *(f"{name}={value}" for name, value in variables.items()), program]

    def _answers(self):
        return "Server startup complete" in self.log.read_text(errors="replace")


class CeleryWorker(Server):
    """A user's own worker, with the tasks of `worker.py`."""

    def __init__(self, folder, broker_url):
        super().__init__("celery", folder)
        self.url = broker_url

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.kill()

    @property
    def output(self):
        return self.log.read_text()

    def _command(self):
        return [sys.executable, "-P", Path(__file__).with_name("worker.py"), self.url]

    def _answers(self):
        return " ready." in self.output
