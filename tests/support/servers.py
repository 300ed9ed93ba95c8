"""Private MariaDB, MySQL and Redis servers, each on a loopback port and in a folder of its own."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import MySQLdb
import redis

from tests.support import cache
from tests.support.waiting import wait_until

HOST = "127.0.0.1"
# Below the ports of outgoing connections, one of which could take a stopped server's port.
PORTS = range(15000, 32000)
INSTALL_LINES = {
    "mariadb": "sudo apt-get install mariadb-server-core mariadb-client-core",
    "redis": "sudo apt-get install redis-tools",
    "rabbitmq": "sudo apt-get install rabbitmq-server",
    "epmd": "sudo apt-get install erlang-base",
    "mysql": "micromamba create -p ~/mysql84 -c conda-forge mysql-server=8.4"
    " && export TICKWORK_TEST_MYSQLD=~/mysql84/bin/mysqld",
}

_ports_given = set()


def free_port():
    """Return a port that is unused now, and that this process has not been given before."""
    while True:
        port = secrets.choice(PORTS)
        if port not in _ports_given and _can_bind(port):
            _ports_given.add(port)
            return port


def _can_bind(port):
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def no_sync(kind):
    """A database's options. Commits outlive a killed server all the same, but no power cut."""
    options = ["--innodb-flush-log-at-trx-commit=2", "--innodb-flush-method=nosync"]
    return [*options, "--debug-no-sync" if kind == "mariadb" else "--sync-binlog=0"]


class Server:
    """A server's process. It can be stopped or killed, then started on the same port and data."""

    def __init__(self, kind, folder):
        self.kind = kind
        self.folder = Path(folder).absolute()
        self.log = self.folder / f"{kind}.log"
        self.port = free_port()
        self.process = None
        self._watchdog = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        if self.process and self.process.poll() is None:
            return self
        self.kill()  # If it died by itself, its watchdog is still there.
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._prepare()
            self._spawn(self._command())
            wait_until(self._has_started, f"{self.kind} to answer; see {self.log}", timeout=120)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Shut down cleanly, even if a test has frozen the server."""
        try:
            if self.process:
                self.process.terminate()
                self.process.send_signal(signal.SIGCONT)
                self.process.wait(timeout=60)
        finally:
            self.kill()

    def kill(self):
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()
            self._watchdog = None
        if self.process:
            self.process.kill()
            self.process.wait()

    def _spawn(self, command):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        # The pipe closes however the test run ends. PDEATHSIG would need Linux, and would fire
        # as soon as the *thread* that started the server ends.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r _; kill -s KILL -- -{self.process.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _has_started(self):
        if self.process.poll() is not None:
            raise self._failure()
        return self._answers()

    def _failure(self):
        tail = self.log.read_text(errors="replace")[-3000:]
        return RuntimeError(f"{self.kind} exited with status {self.process.returncode}:\n{tail}")

    def _program(self, *names):
        # An ordinary user's PATH lacks the folders where distributions put servers.
        path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/libexec"])
        for name in names:
            if found := shutil.which(name, path=path):
                return found
        raise RuntimeError(f"No {self.kind} server found. Install it: {INSTALL_LINES[self.kind]}")

    def _prepare(self):
        """Make the files that the server needs in order to start."""


class DatabaseServer(Server):
    """MariaDB or MySQL 8.4. `url` is the administrator's, and names no database."""

    def __init__(self, kind, folder, options=()):
        if kind not in ("mariadb", "mysql"):
            raise ValueError(f"kind must be 'mariadb' or 'mysql', not {kind!r}")
        super().__init__(kind, folder)
        self.options = list(options)
        self._password = secrets.token_hex(16)
        self.url = f"mysql://admin:{self._password}@{HOST}:{self.port}/"

    def execute(self, sql):
        """Run statements as the administrator, and return the rows of the last."""
        with closing(self._connect()) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return rows

    def create_database(self, name):
        """Create an empty database with a user of its own, and return their URL."""
        user, password = f"user_{secrets.token_hex(4)}", secrets.token_hex(16)
        self.execute(
            f"CREATE DATABASE `{name}` CHARACTER SET utf8mb4;"
            f"CREATE USER {user}@'{HOST}' IDENTIFIED BY '{password}';"
            # On every database, because Django's tests create another beside this one.
            f"GRANT ALL ON *.* TO {user}@'{HOST}'"
        )
        return f"mysql://{user}:{password}@{HOST}:{self.port}/{name}"

    def build(self):
        """What tells this server's program from another version of it."""
        program = Path(self._server_program()).resolve()
        return str(program), program.stat().st_size, program.stat().st_mtime

    def copy_data_to(self, folder):
        """The data of a stopped server, without the identity that MySQL gives each."""
        identity = shutil.ignore_patterns("auto.cnf")
        shutil.copytree(self.folder / "data", folder, ignore=identity, dirs_exist_ok=True)

    def _connect(self):
        return MySQLdb.connect(
            host=HOST,
            port=self.port,
            user="admin",
            password=self._password,
            charset="utf8mb4",
            autocommit=True,
            connect_timeout=5,
        )

    def _answers(self):
        try:
            return self.execute("SELECT 1")
        except MySQLdb.OperationalError:
            return False

    def _prepare(self):
        (self.folder / "tmp").mkdir(exist_ok=True)
        if not (self.folder / "data").exists():
            cache.copy(self.kind, self.build(), self._install, self.folder / "data")
        (self.folder / "admin.sql").write_text(
            "SET sql_log_bin = 0;\n"
            f"DROP USER IF EXISTS admin@'{HOST}';\n"
            f"CREATE USER admin@'{HOST}' IDENTIFIED BY '{self._password}';\n"
            f"GRANT ALL ON *.* TO admin@'{HOST}' WITH GRANT OPTION;\n"
        )

    def _install(self, folder):
        with tempfile.TemporaryDirectory() as scratch:
            first = DatabaseServer(self.kind, scratch)
            (first.folder / "tmp").mkdir()
            try:
                first._spawn(first._initialise_command())
                if first.process.wait() != 0:
                    raise first._failure()
            finally:
                first.kill()
            first.copy_data_to(folder)

    def _initialise_command(self):
        if self.kind == "mysql":
            return [self._server_program(), *self._base_flags(), "--initialize"]
        installer = self._program("mariadb-install-db")
        return [installer, *self._base_flags(), "--skip-test-db", "--skip-name-resolve"]

    def _command(self):
        return [
            self._server_program(),
            *self._base_flags(),
            f"--bind-address={HOST}",
            f"--port={self.port}",
            "--socket=server.sock",  # In the data folder, whose full path may be too long.
            "--skip-name-resolve",
            f"--init-file={self.folder / 'admin.sql'}",
            *(["--mysqlx=OFF"] if self.kind == "mysql" else []),
            *self.options,
        ]

    def _server_program(self):
        if self.kind == "mysql":
            return self._program(os.environ.get("TICKWORK_TEST_MYSQLD", ""))
        return self._program("mariadbd")

    def _base_flags(self):
        return [
            "--no-defaults",
            f"--datadir={self.folder / 'data'}",
            f"--tmpdir={self.folder / 'tmp'}",
            # `Proxy` must be able to read what passes.
            *(["--auto-generate-certs=OFF"] if self.kind == "mysql" else []),
            *(["--user=root"] if os.geteuid() == 0 else []),
        ]


class ReplicaServer(DatabaseServer):
    """A copy of a primary that follows its binary log. Get one from `replicating`."""

    def follow(self, primary):
        if self.kind == "mysql":
            file, position, *_ = primary.execute("SHOW BINARY LOG STATUS")[0]
            change, noun = "CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY=1,", "SOURCE"
        else:
            file, position, *_ = primary.execute("SHOW MASTER STATUS")[0]
            change, noun = "CHANGE MASTER TO", "MASTER"
        self.execute(
            f"{change} {noun}_HOST='{HOST}', {noun}_PORT={primary.port}, {noun}_USER='admin',"
            f"{noun}_PASSWORD='{primary._password}', {noun}_LOG_FILE='{file}',"
            f"{noun}_LOG_POS={position}; START REPLICA"
        )

    def catch_up(self, primary):
        status = "SHOW BINARY LOG STATUS" if self.kind == "mysql" else "SHOW MASTER STATUS"
        file, position, *_ = primary.execute(status)[0]
        wait = "SOURCE_POS_WAIT" if self.kind == "mysql" else "MASTER_POS_WAIT"

        def has_caught_up():
            [(events,)] = self.execute(f"SELECT {wait}('{file}', {position}, 1)")
            return events is not None and events >= 0

        wait_until(has_caught_up, f"the replica to catch up; see {self.log}", timeout=120)


@contextmanager
def replicating(primary, folder):
    """Restart an idle server with a binary log, and yield a running replica of it."""
    replica = ReplicaServer(primary.kind, folder, ["--server-id=2", "--relay-log=relay"])
    usual_options = primary.options
    primary.stop()
    try:
        primary.copy_data_to(replica.folder / "data")
        primary.options = [
            *usual_options,
            "--server-id=1",
            "--log-bin=binlog",
            "--binlog-format=ROW",
        ]
        primary.start()
        replica.start().follow(primary)
        yield replica
    finally:
        replica.kill()
        shutil.rmtree(replica.folder / "data", ignore_errors=True)
        primary.stop()
        primary.options = usual_options
        primary.start()


class RedisServer(Server):
    """Redis as it comes: `stop()` saves a snapshot, and `kill()` loses what came after one."""

    def __init__(self, folder, options=()):
        super().__init__("redis", folder)
        self.options = list(options)
        self.url = f"redis://{HOST}:{self.port}/0"

    def _prepare(self):
        # Debian's redis-tools has the server without its system service. It is one program with
        # redis-check-rdb, and acts by the name it is called under.
        link = self.folder / "redis-server"
        link.unlink(missing_ok=True)
        link.symlink_to(self._program("redis-server", "redis-check-rdb"))

    def _command(self):
        flags = ["--bind", HOST, "--port", str(self.port), "--dir", str(self.folder)]
        return [self.folder / "redis-server", *flags, *self.options]

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url, socket_timeout=5) as client:
                return client.ping()
        except redis.RedisError:
            return False
