"""What a node and its gateway say to each other, whether in one process or over HTTPS.

An agent may be a release behind, so a message only ever gains fields, each with a default, and
what is unknown is ignored. Fields hold only what JSON can. An agent reads their annotations on
Python 3.9, hence `Optional`.

Instants are seconds since 1970 by the database's clock, which `Gateway.now` and each `Grant` give.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

from tickwork.common.errors import Conflict, Forbidden

Wanted = Literal["running", "paused", "stopped"]
PauseMode = Literal["auto", "freeze", "checkpoint", "never"]
Enforcement = Literal["cgroup", "watch"]
Ending = Literal["exited", "signalled", "timeout", "memory", "stopped", "start_error", "lease_lost"]
Stream = Literal["stdout", "stderr", "system"]

# Of a file that is sent. S3 takes no piece under 5 MiB but an object's last.
PIECE_BYTES = 8 * 1024 * 1024

MOST_RESULTS = 500  # In one `Sync`.
LOOK_INTERVAL = 0.25  # Seconds between two registrations of a node that was told to wait.


class NameInUse(Conflict):
    """A node elsewhere has this name, and has not been found dead."""


class SessionExpired(Conflict):
    """This session was declared crashed. Its tasks must die before the node joins again."""


class AccessEnded(Forbidden):
    """The node's credential no longer counts. It kills its tasks and exits."""


# Joining, and staying alive


@dataclass(frozen=True)
class Registration:
    """What a node says of itself when it joins."""

    session: str  # Its runner's id. A node that finds its runner alive continues the session.
    site: str  # Its folder during one boot: the journal's id, a colon, and more.
    sent_at: float
    host: str
    pid: int
    groups: list[str]
    slots: int
    cpus: float
    memory: int
    enforcement: Enforcement
    allowed_users: list[str]
    isolates_tasks: bool
    confinement: str
    version: str = ""
    capabilities: list[str] = field(default_factory=list)
    is_journal_shipped: bool = False  # No more output of its earlier sessions will come.
    holder_beats: Optional[int] = None  # From the last `Welcome`, if that told it to wait.
    boot: str = ""  # Its machine's boot id.
    uptime: float = 0.0  # Seconds since that boot.
    token_digest: str = ""  # Of the TICKWORK_TOKEN that it gives its tasks.


@dataclass(frozen=True)
class Welcome:
    heartbeat: float  # Seconds between beats.
    lease: float
    # If set, the node has not joined: the name's last holder is not yet known to be dead or alive.
    holder_beats: Optional[int] = None
    holder: str = ""  # Its host.


@dataclass(frozen=True)
class Beat:
    session: str
    load_average: Optional[float] = None
    disk_free: Optional[int] = None  # Bytes, of the disk that holds the journal.
    disk_size: Optional[int] = None
    mismatch: str = ""  # Why the node itself can take no runs.


@dataclass(frozen=True)
class Grant:
    lease: float  # Seconds, counted from when the beat was sent.
    heartbeat: float
    now: float
    mismatch: str = ""  # Why the node must claim nothing.
    watches: str = ""  # It changes when they do, and is empty while the node has none.


# Work


@dataclass(frozen=True)
class Result:
    """How an attempt ended. It has the fields of the runner's `Ended`."""

    token: str
    ending: Ending
    started_at: float
    ended_at: float
    exit_code: Optional[int] = None
    signal: Optional[int] = None
    error: str = ""
    ended_idle: str = ""
    cpu_seconds: float = 0.0
    peak_memory: int = 0
    memory_limit: Optional[int] = None
    progress: Optional[float] = None
    progress_note: str = ""
    outputs: dict[str, str] = field(default_factory=dict)
    outputs_error: str = ""
    artifacts_error: str = ""
    chunks: int = 0
    user: str = ""
    folder: str = ""
    image_digest: str = ""
    unlogged: str = ""


@dataclass(frozen=True)
class StatusUpdate:
    """How an open attempt is doing."""

    token: str
    paused: bool = False
    progress: Optional[float] = None
    progress_note: str = ""


@dataclass(frozen=True)
class Reading:
    """What only the node can measure, for `/metrics`."""

    unshipped_bytes: int = 0
    stalled_since: Optional[float] = None


@dataclass(frozen=True)
class Label:
    """What names an attempt in a log."""

    run: int
    attempt: int
    task: str
    parent: Optional[int] = None


@dataclass(frozen=True)
class Script:
    name: str
    checksum: str  # SHA-256, for `Gateway.get_blob`.
    interpreter: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Bundle:
    digest: str
    manifest: str  # Its checksum, for `Gateway.get_blob`. It lists the other blobs.


@dataclass(frozen=True)
class Routine:
    kind: str
    definition: dict[str, Any]
    urls: dict[str, str] = field(repr=False)  # Of its servers, by the name of their secret.
    idempotency_key: str = ""


@dataclass(frozen=True)
class Image:
    name: str
    login: Optional[str] = field(default=None, repr=False)  # USER:PASSWORD, for its registry.


@dataclass(frozen=True)
class Input:
    """An artifact of an earlier run."""

    name: str  # Its path below TICKWORK_INPUTS.
    size: int
    checksum: str


@dataclass(frozen=True)
class Assignment:
    """All that a node needs to start an attempt. The runner's `Start` explains most fields."""

    token: str
    label: Label
    task: str = ""
    command: Optional[str] = None
    shell: Optional[str] = None
    hides_command: bool = False
    script: Optional[Script] = None
    routine: Optional[Routine] = None
    env: dict[str, str] = field(default_factory=dict, repr=False)
    written_env: dict[str, str] = field(default_factory=dict, repr=False)
    system_env: bool = False  # Whether it also gets the variables of the machine's logins.
    masked: list[str] = field(default_factory=list, repr=False)
    stdin: Optional[str] = None
    workdir: Optional[str] = None
    user: Optional[str] = None
    is_project_user: bool = False
    project: Optional[list[str]] = None
    cpus: Optional[float] = None
    memory: Optional[int] = None
    timeout: Optional[float] = None
    waits_for_idle: bool = False
    stop_grace: float = 0.0
    pause_mode: PauseMode = "auto"
    max_log: int = 0
    inputs: list[Input] = field(default_factory=list)
    event_body: Optional[str] = None  # In Base64. A large one is among the inputs.
    lists: list[str] = field(default_factory=list)
    bundle: Optional[Bundle] = None
    setup: Optional[str] = None
    image: Optional[Image] = None
    is_superusers: bool = False  # Whether it is a superuser's work, as `projects.trust` has it.


@dataclass(frozen=True)
class Sync:
    """Report, reconcile, claim and open. Each part may be left out."""

    session: str  # One that is not alive can only report.
    number: int = 0  # The reply repeats it.
    results: list[Result] = field(default_factory=list)
    statuses: list[StatusUpdate] = field(default_factory=list)
    reading: Optional[Reading] = None
    unlabelled: list[str] = field(default_factory=list)  # Adopted attempts, known by token alone.
    is_leaving: bool = False  # From now on nothing is claimed for it, not even by a late request.
    # To reconcile: every attempt that the node has, but for those in `results`.
    held: Optional[list[str]] = None
    room: int = 0  # To claim: its free slots.
    opens: bool = False  # To have a waiting workflow or broadcast opened, which takes no slot.


@dataclass(frozen=True)
class SyncReply:
    """Any reply means that the request's reports are stored."""

    number: int = 0
    labels: dict[str, Label] = field(default_factory=dict)
    # If it reconciled: the state that each open attempt should be in, and those to kill.
    wanted: dict[str, Wanted] = field(default_factory=dict)
    revoked: list[str] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    is_busy: bool = False  # The claim filled the room, so more runs may wait.
    # Seconds until another claim, or opening, is worth a try though nothing new has happened.
    claim_in: Optional[float] = None
    open_in: Optional[float] = None


# Logs and files


@dataclass(frozen=True)
class LogChunk:
    token: str
    seq: int  # From 1, without gaps, within the attempt.
    at: float
    stream: Stream
    thread: str
    text: str


@dataclass(frozen=True)
class JournalPosition:
    journal: str  # Its id, in hexadecimal.
    file: int = 0
    offset: int = 0


@dataclass(frozen=True)
class LogBatch:
    """A stretch of the node's journal, and the position after it."""

    after: JournalPosition
    chunks: list[LogChunk] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # Stored unless they are already.


@dataclass(frozen=True)
class Piece:
    """Where some bytes belong in an artifact. They are `PIECE_BYTES`, or all that is left."""

    token: str
    name: str
    size: int  # Of the whole file, as is the checksum.
    checksum: str
    offset: int = 0
    is_output: bool = False  # It is no artifact, but a long one of the assignment's `lists`.
    holds_secret: bool = False  # One of the attempt's was found in it.


# Files that start tasks. Paths are as `file_patterns.quoted` writes them.


@dataclass(frozen=True)
class FilePattern:
    pattern: str
    settle: float


@dataclass(frozen=True)
class Watch:
    """What to look for on a task's behalf, and as whom. `Assignment` has the last three too."""

    task: int
    patterns: list[FilePattern]
    user: Optional[str] = None
    is_project_user: bool = False
    project: Optional[list[str]] = None


@dataclass(frozen=True)
class FoundFile:
    """A file that has settled."""

    path: str
    stamp: str  # INODE:SIZE:MTIME:CTIME, with the times in nanoseconds.
    sample: str = ""  # A checksum of its bytes, if they can be read.
    disk: str = ""  # BOOT_ID:DEVICE, if it is known to be on one of the machine's own.


@dataclass(frozen=True)
class FileReport:
    session: str
    task: int
    serial: int  # From the last receipt. A late duplicate has an old one.
    files: list[FoundFile] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    problem: str = ""
    hidden: list[str] = field(default_factory=list)  # Gone, but perhaps only by an unmount.


@dataclass(frozen=True)
class FileReceipt:
    serial: int
    # How many of the files, from the first, have a run. The others must be offered again.
    # None if the serial was wrong: then nothing is stored.
    taken: Optional[int] = None


@dataclass(frozen=True)
class KnownFiles:
    stamps: dict[str, str] = field(default_factory=dict)  # By path.
    after: Optional[int] = None  # For the next page, if there may be one.


class Gateway(ABC):
    """All that one node may ask. What concerns another node's attempts is ignored or refused.

    Every call can be repeated safely, and may raise `errors.Outage` or `AccessEnded`. Several
    threads call at once.
    """

    @abstractmethod
    def now(self) -> float:
        """The database's time."""

    @abstractmethod
    def register(self, registration: Registration) -> Welcome:
        """May raise `NameInUse` or `SessionExpired`."""

    @abstractmethod
    def heartbeat(self, beat: Beat) -> Grant:
        """May raise `SessionExpired`."""

    @abstractmethod
    def sync(self, request: Sync) -> SyncReply:
        """After a failure the node must reconcile, as a claim may have been committed."""

    @abstractmethod
    def append_logs(self, batch: LogBatch) -> None:
        """Store the output together with the position."""

    @abstractmethod
    def journal_position(self, journal: str) -> JournalPosition:
        """How far this journal of the node has been shipped."""

    @abstractmethod
    def get_blob(self, session: str, token: str, checksum: str, offset: int = 0) -> Iterator[bytes]:
        """Content that this open attempt needs, in parts. Raises `NotFound` for any other."""

    @abstractmethod
    def put_blob(self, piece: Piece, data: bytes) -> Optional[int]:
        """Store a piece of an artifact, before the result of its attempt is reported.

        Return the offset of the piece to send next; None once the file is stored.
        """

    @abstractmethod
    def deleted_blobs(self, checksums: list[str]) -> list[str]:
        """Those of the node's cached files that it must not keep."""

    @abstractmethod
    def watches(self, session: str) -> list[Watch]:
        """The tasks whose files this node is to look for."""

    @abstractmethod
    def known_files(self, session: str, task: int, after: int = 0) -> KnownFiles:
        """Those that the node has reported, and not as gone. May raise `NotFound`, as below."""

    @abstractmethod
    def report_files(self, report: FileReport) -> FileReceipt:
        """Raises `NotFound` for a watch, or a path, that the node was not given."""

    @abstractmethod
    def leave(self, session: str) -> None:
        """The node exits, and no process of its tasks is left."""
