"""A primary and two semi-synchronous replicas, set up and failed over as the manual says."""

import itertools
import os
import secrets
import shutil
import signal
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import MySQLdb.cursors

from tests.support.servers import HOST, DatabaseServer
from tests.support.waiting import wait_until

DATABASE_NAME = "tickwork"
A_MONTH = 30 * 86_400_000  # In milliseconds.
SETTINGS = [
    *("--log-bin=changes", "--relay-log=relay", "--binlog-format=ROW", "--log-slave-updates"),
    *("--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"),
    # For quick starts and copies.
    *("--performance-schema=OFF", "--innodb-buffer-pool-size=64M", "--skip-slave-start"),
    *("--innodb-buffer-pool-load-at-startup=OFF", "--innodb-buffer-pool-dump-at-shutdown=OFF"),
]
_server_ids = itertools.count(1)


class Dialect(NamedTuple):
    settings: list[str]
    source: str  # Its word for a primary.
    read_only: str
    follow: str
    applied: str  # The GTIDs that it has committed.
    received: str  # A column of a replica's status.
    has_applied: str


DIALECTS = {
    "mariadb": Dialect(
        ["--gtid-strict-mode", "--rpl-semi-sync-slave-enabled", "--innodb-log-file-size=16M"],
        source="master",
        read_only="read_only",
        follow="SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos;"
        "CHANGE MASTER TO MASTER_USE_GTID = slave_pos",
        applied="@@gtid_binlog_pos",
        received="Gtid_IO_Pos",
        has_applied="MASTER_GTID_WAIT('{}', 0) = 0",
    ),
    "mysql": Dialect(
        [
            *("--gtid-mode=ON", "--enforce-gtid-consistency", "--rpl-semi-sync-replica-enabled"),
            "--plugin-load=semisync_source.so;semisync_replica.so",
            *("--replica-parallel-workers=0", "--innodb-redo-log-capacity=16M"),
            "--innodb-log-writer-threads=OFF",  # They spin.
        ],
        source="source",
        read_only="super_read_only",
        follow="CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1",
        applied="@@gtid_executed",
        received="Retrieved_Gtid_Set",
        has_applied="GTID_SUBSET('{}', @@gtid_executed)",
    ),
}


class Database(DatabaseServer):
    """It starts read-only, as one that has been away cannot know that it is still the primary."""

    def __init__(self, kind: str, folder: Path) -> None:
        self._dialect = dialect = DIALECTS[kind]
        self._semi_sync = f"rpl_semi_sync_{dialect.source}"
        waiting = [
            f"--{self._semi_sync}_{s}" for s in ("wait_point=AFTER_SYNC", f"timeout={A_MONTH}")
        ]
        self._settings = [*SETTINGS, *dialect.settings, *waiting, f"--{dialect.read_only}=ON"]
        super().__init__(kind, folder)
        self._take_new_id()

    def _take_new_id(self) -> None:
        """A replica skips the changes that bear its own."""
        self.options = [*self._settings, f"--server-id={next(_server_ids)}"]

    def wait_for_a_replica(self) -> None:
        """With each commit from now on."""
        self.execute(f"SET GLOBAL {self._semi_sync}_enabled = ON")

    def accept_writes(self) -> None:
        self.execute("SET GLOBAL read_only = OFF")

    def refuse_writes(self) -> None:
        self.execute(f"SET GLOBAL {self._dialect.read_only} = ON")

    def follow(self, primary: "Database", password: str) -> None:
        source = self._dialect.source
        self.forget_primary()
        self.execute(
            f"SET GLOBAL {self._semi_sync}_enabled = OFF; {self._dialect.follow},"
            f"{source}_HOST = '{HOST}', {source}_PORT = {primary.port},"
            f"{source}_USER = 'replica', {source}_PASSWORD = '{password}'; START REPLICA"
        )
        wait_until(self._is_connected, f"a replica to connect; see {self.log}")

    def forget_primary(self) -> None:
        self.execute("STOP REPLICA; RESET REPLICA ALL")

    def stop_receiving(self) -> None:
        self.execute("STOP REPLICA IO_THREAD")

    def applied(self) -> str:
        return str(self.execute(f"SELECT {self._dialect.applied}")[0][0])

    def received(self) -> str:
        return str(self._status()[self._dialect.received])

    def has_applied(self, gtids: str) -> bool:
        return bool(self.execute(f"SELECT {self._dialect.has_applied.format(gtids)}")[0][0])

    def catch_up(self, gtids: str) -> None:
        wait_until(lambda: self.has_applied(gtids), f"a replica to catch up; see {self.log}")

    def copy_from(self, other: "Database") -> None:
        """The other stands still meanwhile, so the copy is what a power cut would have left."""
        self._take_new_id()
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        own = shutil.ignore_patterns("auto.cnf", "*.sock*", "*.pid", "ibtmp1", "*.ibt")
        other.process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, other.process.pid, os.WSTOPPED | os.WNOWAIT)  # All its threads.
            shutil.copytree(other.folder / "data", self.folder / "data", ignore=own)
        finally:
            other.process.send_signal(signal.SIGCONT)

    def _is_connected(self) -> bool:
        status = self._status()
        return status.get("Replica_IO_Running", status.get("Slave_IO_Running")) == "Yes"

    def _status(self) -> dict[str, Any]:
        with closing(self._connect()) as connection:
            cursor = connection.cursor(MySQLdb.cursors.DictCursor)
            cursor.execute("SHOW REPLICA STATUS")
            return dict(cursor.fetchone())


class Databases:
    def __init__(self, kind: str, scratch: Path, logs: Path) -> None:
        servers = [Database(kind, scratch / f"database-{n}") for n in (1, 2, 3)]
        for server in servers:
            server.log = logs / f"{server.folder.name}.txt"
        self.primary, *self.replicas = servers
        self._password = secrets.token_hex(12)

    @property
    def url(self) -> str:
        """Its user has only the manual's grant. One with more could write to a read-only server."""
        return f"mysql://tickwork:{self._password}@{HOST}:{self.primary.port}/{DATABASE_NAME}"

    def start(self, prepare: Callable[[], object]) -> None:
        """`prepare` has the primary to itself."""
        self.primary.start().accept_writes()
        self.primary.execute(
            f"CREATE DATABASE {DATABASE_NAME} CHARACTER SET utf8mb4;"
            f"CREATE USER tickwork@'{HOST}' IDENTIFIED BY '{self._password}';"
            f"CREATE USER replica@'{HOST}' IDENTIFIED BY '{self._password}';"
            f"GRANT ALL ON {DATABASE_NAME}.* TO tickwork@'{HOST}';"
            f"GRANT REPLICATION SLAVE ON *.* TO replica@'{HOST}'"
        )
        prepare()
        for replica in self.replicas:
            replica.copy_from(self.primary)
            replica.start()
        self.make_primary(self.primary, self.replicas)

    def make_primary(self, server: Database, followers: list[Database]) -> None:
        servers = [self.primary, *self.replicas]
        server.forget_primary()
        server.wait_for_a_replica()
        for follower in followers:
            follower.follow(server, self._password)
        server.accept_writes()
        self.primary, self.replicas = server, [each for each in servers if each is not server]

    def cut_off_replicas(self) -> None:
        for replica in self.replicas:
            replica.stop_receiving()

    def fail_over(self) -> Database:
        """From a primary that is dead. Return that, for `rejoin`."""
        old = self.primary
        self.cut_off_replicas()
        for replica in self.replicas:
            replica.catch_up(replica.received())
        first, second = self.replicas
        best, other = (first, second) if first.has_applied(second.applied()) else (second, first)
        # It may have commits that were never answered, and that no replica has.
        old.copy_from(other)
        self.make_primary(best, [other])
        return old

    def switch_over(self) -> Database:
        """From a primary that refuses writes. Return that, for `rejoin`."""
        old, (best, other) = self.primary, self.replicas
        for replica in self.replicas:
            replica.catch_up(old.applied())
        self.make_primary(best, [other])
        return old

    def rejoin(self, server: Database) -> None:
        server.start().follow(self.primary, self._password)
        server.catch_up(self.primary.applied())
