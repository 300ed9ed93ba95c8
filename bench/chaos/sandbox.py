"""Each seed runs from a copy of the source, in mount, PID and network namespaces of its own.

So edits and other runs do not disturb it, and its mounts and processes end when it does.
"""

import fcntl
import os
import pickle
import shutil
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.chaos.evidence import Evidence
from tests.support.waiting import wait_until
from trigger.runner.process_trees.cgroups import Cgroup

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("settings", "tickwork", "trigger", "monitor", "webui", "bench/chaos", "tests/support")
EVIDENCE_FILE = "evidence.pickle"
NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


class TrialFailed(Exception):
    """The run itself broke down, so there is nothing to judge."""


def copy_source(to: Path) -> None:
    for package in PACKAGES:
        shutil.copytree(ROOT / package, to / package, ignore=shutil.ignore_patterns("__pycache__"))
        (to / package.partition("/")[0] / "__init__.py").touch()


def run_trial(source: Path, folder: Path, database: str, seed: int, faults: int) -> Evidence:
    folder.mkdir(mode=0o755)
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    # PID 1 is a shell, because it has orphans to reap.
    init = ["sh", "-c", '"$@"; exit $?', "init"]
    trial = [sys.executable, "-m", "bench.chaos.trial", *map(str, (folder, database, seed, faults))]
    env = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("TICKWORK_TEST_") or not name.startswith(("TICKWORK_", "PYTHON"))
    }
    with _own_cgroup() as cgroup:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *NEW_PID_NAMESPACE, "--net", *as_user, *init, *trial],
            cwd=source,
            env={**env, "PYTHONPATH": str(source)},
            preexec_fn=cgroup.enter if cgroup else None,
            start_new_session=True,
        )
        try:
            status = process.wait()
        finally:
            process.kill()
            process.wait()
    if status:
        raise TrialFailed(f"Seed {seed} broke down with status {status}. Its logs: {folder}")
    evidence: Evidence = pickle.loads((folder / EVIDENCE_FILE).read_bytes())
    return evidence


@contextmanager
def _own_cgroup() -> Iterator[Cgroup | None]:
    """Runners make their cgroups inside this one, so that those of killed ones can be removed."""
    parent = Cgroup.own()
    cgroup = parent.child(f"tickwork-chaos-{os.urandom(8).hex()}") if parent else None
    if not (cgroup and cgroup.create_if_usable()):
        yield None
        return
    try:
        yield cgroup
    finally:
        cgroup.kill()
        wait_until(lambda: not cgroup.is_populated(), "the run's processes to end")
        cgroup.remove()


def prepare() -> None:
    """Prepare the namespaces, from inside."""
    if (os.getppid(), os.getpid()) != (1, 2):
        sys.exit("A trial mounts and kills, so it runs only under: python -m bench.chaos")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    mount_tmpfs(Path("/dev/shm"), megabytes=16)  # libfaketime leaves files there.


def mount_tmpfs(folder: Path, *, megabytes: int, mode: str = "1777") -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    options = f"size={megabytes}m,mode={mode}"
    subprocess.run(["mount", "-n", "-t", "tmpfs", "-o", options, "chaos", folder], check=True)
    return folder
