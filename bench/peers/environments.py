"""Each peer's own virtual environment, made from its pins and kept for the next run."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from bench.peers.job import NoFigure

PINS = Path(__file__).with_name("pins")


def prepare(peer: str) -> Path:
    """Return the `bin` folder of the peer's environment, which is installed if need be."""
    pins = PINS / f"{peer}.txt"
    wanted = hashlib.sha256(sys.version.encode() + pins.read_bytes()).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "tickwork-peers" / peer
    folder.parent.mkdir(parents=True, exist_ok=True)
    stamp = folder / "installed"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {peer} into {folder} ...", file=sys.stderr)
            _uv("venv", "--clear", "--python", sys.executable, folder)
            _uv("pip", "sync", "--compile-bytecode", "--python", folder, pins)
            stamp.write_text(wanted)
    return folder / "bin"


def _uv(*arguments: str | Path) -> None:
    if subprocess.call([sys.executable, "-m", "uv", "--quiet", *arguments]):
        raise NoFigure(f"The install failed at: uv {' '.join(map(str, arguments))}")
