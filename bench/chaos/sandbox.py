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
from typing import NamedTuple

from bench.chaos.evidence import Evidence
from bench.chaos.plan import Aim
from tests.support.waiting import wait_until
from trigger.runner.process_trees.cgroups import Cgroup

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("settings", "tickwork", "trigger", "monitor", "webui", "bench/chaos", "tests/support")
RELEASE = "0e0a8393c14c3dafe44c449b37af44c38f62aee5"  # The commit of 1.0.0.
SETUP_FILE, EVIDENCE_FILE = "setup.pickle", "evidence.pickle"
NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


class TrialFailed(Exception):
    """The run itself broke down, so there is nothing to judge."""


class Setup(NamedTuple):
    database: str
    seed: int
    faults: int
    release: Path | None  # The source of 1.0.0, if the cluster is to start on that.
    aim: Aim | None

    @property
    def has_bucket(self) -> bool:
        """Else the database holds the files."""
        return "kill bucket" in self.aim.kinds if self.aim else self.seed % 2 == 0

    def release_env(self) -> dict[str, str]:
        """With its default timing, which leaves a trigger the time to restart."""
        timing = ("HEARTBEAT", "LEASE", "MAX_SILENCE")
        defaults = {f"TICKWORK_{name}": "" for name in timing}
        return {"PYTHONPATH": str(self.release), **defaults} if self.release else {}


def copy_source(to: Path) -> None:
    """With any bytecode, which seven roles would else compile at once."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, to / package)
        (to / package.partition("/")[0] / "__init__.py").touch()


def copy_release(to: Path) -> None:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        raise TrialFailed("This checkout lacks release 1.0.0. Fetch its history, or --no-upgrade.")
    to.mkdir()
    subprocess.run(["tar", "-x", "-C", to], input=archive.stdout, check=True)


def run_trial(source: Path, folder: Path, setup: Setup) -> Evidence:
    folder.mkdir(mode=0o755)
    (folder / SETUP_FILE).write_bytes(pickle.dumps(setup))
    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    # PID 1 is a shell, because it has orphans to reap.
    init = ["sh", "-c", '"$@"; exit $?', "init"]
    trial = [sys.executable, "-m", "bench.chaos.trial", str(folder)]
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
        raise TrialFailed(f"Seed {setup.seed} broke down with status {status}. Its logs: {folder}")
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
