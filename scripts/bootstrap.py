"""What start.py and check.py share: a virtual environment that matches the checkout.

These scripts keep to syntax that Python 3.6 can read, so that it gets as far as the version check.
"""

import fcntl
import hashlib
import importlib.util
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST_PYTHON = (3, 11)
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
INSTALL_INPUTS = ("pyproject.toml", "requirements.txt", "requirements-dev.txt")


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def require_supported_python() -> None:
    if sys.version_info < OLDEST_PYTHON:
        oldest = ".".join(map(str, OLDEST_PYTHON))
        sys.exit(f"Tickwork needs Python {oldest} or newer, and this is {sys.version.split()[0]}.")


def can_make_environments() -> bool:
    """Debian and Ubuntu ship ensurepip apart from Python."""
    return importlib.util.find_spec("ensurepip") is not None


def prepare_environment(name: str, pip_arguments: "list[str]") -> Path:
    """Make or update the environment in this folder of the checkout; return its `bin`."""
    folder = ROOT / name
    stamp = folder / "tickwork-installed"
    fingerprint = _fingerprint(pip_arguments)
    python = folder / "bin" / "python"
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two installs at once would spoil each other.
        if not (python.exists() and stamp.exists() and stamp.read_text() == fingerprint):
            say(f"Installing Tickwork into {folder} ...")
            stamp.unlink(missing_ok=True)
            if not _has_pip(python):
                _create(folder)
            _run([str(python), "-m", "pip", "install", "--quiet", *pip_arguments])
            stamp.write_text(fingerprint)
    return python.parent


def _fingerprint(pip_arguments: "list[str]") -> str:
    # An environment holds absolute paths, so it is stale once the checkout has moved.
    inputs = [ROOT, pip_arguments, *((ROOT / name).read_bytes() for name in INSTALL_INPUTS)]
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _has_pip(python: Path) -> bool:
    check = f"import pip, sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"
    return python.exists() and not subprocess.call([python, "-c", check], stderr=subprocess.DEVNULL)


def _create(folder: Path) -> None:
    if not can_make_environments():
        sys.exit(f"This Python lacks ensurepip. Install it: sudo apt-get install {PYTHON}-venv")
    _run([sys.executable, "-m", "venv", "--clear", str(folder)])


def _run(command: "list[str]") -> None:
    try:
        status = subprocess.call(command, cwd=ROOT)
    except KeyboardInterrupt:
        sys.exit(130)
    if status != 0:
        sys.exit(f"The install failed at: {' '.join(command)}")
