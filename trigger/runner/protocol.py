"""What a trigger and its runner say to each other.

Instants are on the lease clock, which both processes share and nobody can set.

A runner outlives upgrades, so a message only ever gains fields, each with a default, and what is
unknown is ignored. So any trigger can supervise any runner's tasks to the end. A field of `Start`
must not be ignored, so a new one takes a new `VERSION`: no run is claimed for a runner of another.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, Optional, Union

VERSION = 2

Wanted = Literal["running", "paused", "stopped"]
Phase = Literal["running", "pause_requested", "paused"]
PauseMode = Literal["auto", "freeze", "checkpoint", "never"]
Enforcement = Literal["cgroup", "watch"]
Ending = Literal["exited", "signalled", "timeout", "memory", "stopped", "start_error", "lease_lost"]


@dataclass(frozen=True)
class ScriptFile:
    path: str  # The trigger's copy, inside the data folder, where a task cannot read.
    name: str
    checksum: str
    interpreter: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Routine:
    """A built-in routine, for `trigger.routines` to carry out."""

    kind: str
    definition: dict[str, Any]
    urls: dict[str, str] = field(repr=False)  # Of its servers, by the name of their secret.
    idempotency_key: str
    import_path: list[str]  # Where the trigger finds its libraries.


@dataclass(frozen=True)
class BundleFiles:
    entry: str  # Its name in the cache.
    manifest: str  # That file's checksum.


@dataclass(frozen=True)
class CacheSettings:
    """For a run that has a bundle or a script, and so may need something built."""

    folder: str
    most_bytes: int
    build_seconds: float
    uv: str  # The node's own; empty if it has none.


@dataclass(frozen=True)
class ContainerSettings:
    image: str
    engine: str  # "podman" or "docker".
    command: list[str]  # The words that call the engine.
    pull_seconds: float
    login: Optional[str] = field(default=None, repr=False)  # USER:PASSWORD, for the registry.
    grants: list[str] = field(default_factory=list)  # The node's further options of `run`.


# From the trigger to the runner


@dataclass  # Frozen, it would take three times as long to make, in each process on its way.
class Start:
    """Start an attempt. It has a `command`, a `script` or a `routine`."""

    token: str
    run: int
    attempt: int
    task: str
    stop_grace: float
    pause_mode: PauseMode
    max_log: int
    command: Optional[str] = None
    shell: Optional[str] = None
    hides_command: bool = False  # From `ps`, where other projects would read it.
    script: Optional[ScriptFile] = None
    routine: Optional[Routine] = None
    bundle: Optional[BundleFiles] = None
    setup: Optional[str] = None
    container: Optional[ContainerSettings] = None
    cache: Optional[CacheSettings] = None
    inputs: Optional[str] = None  # A folder of the trigger's, which becomes TICKWORK_INPUTS.
    event_body: Optional[str] = None  # In Base64: the content of TICKWORK_EVENT_BODY.
    env: dict[str, str] = field(default_factory=dict, repr=False)
    # The definition's `env`. Until it is None, this and args, stdin and workdir hold placeholders.
    written_env: Optional[dict[str, str]] = field(default=None, repr=False)
    masked: list[str] = field(default_factory=list, repr=False)  # Secrets, kept out of reports.
    stdin: Optional[str] = None
    workdir: Optional[str] = None
    user: Optional[str] = None
    is_project_user: bool = False  # No trigger was asked to allow it, so it must not be root.
    # The name and identity of a project that, under root, gets its own user if none is named.
    project: Optional[list[str]] = None
    protected: Optional[dict[str, str]] = None  # The rules of `confinement`; None for none.
    cpus: Optional[float] = None
    memory: Optional[int] = None  # Bytes.
    timeout: Optional[float] = None
    waits_for_idle: bool = False  # For the idle processes that the main one leaves behind.
    lists: list[str] = field(default_factory=list)  # The outputs that may be long.


@dataclass(frozen=True)
class Want:
    """Bring an attempt to this state. Repeating it changes nothing."""

    token: str
    state: Wanted


@dataclass(frozen=True)
class Kill:
    """End an attempt at once and without thawing it: it is no longer this node's."""

    token: str


@dataclass(frozen=True)
class Acknowledge:
    """These attempts' results are in the database, so the runner may drop them."""

    tokens: list[str]


@dataclass(frozen=True)
class Lease:
    """Tasks may execute until then. Only a `granted` lease revives one that has run out."""

    until: float
    granted: bool


@dataclass(frozen=True)
class Shutdown:
    """Kill whatever still runs, report it and exit."""


# From the runner to the trigger


@dataclass(frozen=True)
class Hello:
    """The first message on a connection. Each token's latest `Status` or `Ended` follows."""

    version: int
    runner_id: str
    pid: int
    tokens: list[str]
    enforcement: Enforcement = "watch"  # What holds a run to its memory.
    confinement: str = ""  # How it can confine a task that has its own user; empty if it cannot.


@dataclass(frozen=True)
class Status:
    """An attempt has started, or its phase or progress has changed."""

    token: str
    started_at: float
    phase: Phase
    progress: Optional[float] = None  # From 0 to 1.
    progress_note: str = ""


@dataclass(frozen=True)
class Refused:
    """There is no lease, so the attempt was not started. It may be offered again."""

    token: str


@dataclass  # Not frozen, for the same reason as `Start`.
class Ended:
    """An attempt's whole process tree is gone."""

    token: str
    ending: Ending
    started_at: float
    ended_at: float
    exit_code: Optional[int] = None
    signal: Optional[int] = None
    error: str = ""  # Why it could not start, or why its routine failed, for people.
    ended_idle: str = ""  # The names of the idle processes that the runner ended.
    cpu_seconds: float = 0.0
    peak_memory: int = 0  # Bytes.
    memory_limit: Optional[int] = None
    progress: Optional[float] = None
    progress_note: str = ""
    outputs: dict[str, str] = field(default_factory=dict)  # What it published for its dependants.
    outputs_error: str = ""  # Why what it published is refused, for people.
    has_artifacts: bool = False  # They wait in its `artifacts.Spool`, to be stored first.
    artifacts_error: str = ""  # Why some are not kept, for people.
    chunks: int = 0  # How many output entries the journal holds for it, numbered from 1.
    user: str = ""  # Whom it was started as.
    folder: str = ""  # Where, unless in its own temporary folder. Secrets are masked.
    image_digest: str = ""
    unlogged: str = ""  # A last notice for the log that the journal had no room for.


@dataclass(frozen=True)
class JournalGrew:
    """There is new output to ship."""


@dataclass(frozen=True)
class Pulse:
    """The answer to a `Lease`. It only shows that the runner listens, so the client drops it."""


Order = Union[Start, Want, Kill, Acknowledge, Lease, Shutdown]
Report = Union[Hello, Status, Refused, Ended, JournalGrew]
