"""Debian root file systems, made on the host, where installing is many times quicker."""

import hashlib
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

CACHE = Path.home() / ".cache/tickwork-deployed"
SUITE = "bookworm"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What it takes to reach the same package registries as the host.
NETWORK_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt")
_NETWORK_VARIABLES = re.compile(r"(?i:(https?|no)_proxy)|PIP_INDEX_URL")
_QUICK_INSTALLS = """\
force-unsafe-io
path-exclude=/usr/share/doc/*
path-exclude=/usr/share/man/*
path-exclude=/usr/share/locale/*
"""


def run(*command: object) -> str:
    """What it printed. That is shown only if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(words)} failed:\n{done.stdout[-3000:]}{done.stderr}")
    return done.stdout


def stage(name: str, inputs: Iterable[object], make: Callable[[], object]) -> str:
    """Make it, unless it was last made from the same inputs. Answers their digest."""
    digest = hashlib.sha256(repr(list(inputs)).encode()).hexdigest()
    stamp = CACHE / "stamps" / name
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Making {name}", flush=True)
        stamp.unlink(missing_ok=True)
        stamp.parent.mkdir(parents=True, exist_ok=True)
        make()
        stamp.write_text(digest)
    return digest


def digest_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            digest.update(os.fsencode(path) + b"\0" + path.read_bytes())
    return digest.hexdigest()


def network_variables() -> list[str]:
    own = [f"{name}={value}" for name, value in os.environ.items()]
    kept = [pair for pair in own if _NETWORK_VARIABLES.fullmatch(pair.partition("=")[0])]
    return [*kept, f"PIP_CERT={NETWORK_FILES[-1]}"]


def inside(root: Path, script: str) -> str:
    """Run it in a chroot. No process and no mount outlasts it."""
    mounts = ["mount -t proc proc proc", "mount -t tmpfs dev dev"]
    mounts += [f"cp -a /dev/{name} dev/" for name in ("null", "zero", "random", "urandom", "fd")]
    mounts += [f"install -D -m 0644 {path} .{path}" for path in NETWORK_FILES]
    variables = [f"PATH={PATH}", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"]
    enter = ["chroot", ".", "env", "-i", *variables, *network_variables(), "bash", "-ec", script]
    outer = "; ".join([*mounts, shlex.join(enter)])
    return run("unshare", "--mount", "--pid", "--fork", f"--wd={root}", "sh", "-ec", outer)


def install(root: Path, packages: Iterable[str]) -> None:
    inside(root, f"apt-get update; apt-get install {' '.join(packages)}; apt-get clean")


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def minimal() -> Path:
    root = CACHE / "minimal"
    stage(root.name, [SUITE], lambda: _bootstrap(root))
    return root


def _bootstrap(root: Path) -> None:
    mirrors = run("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian").split()
    run("rm", "-rf", root)
    write(root / "etc/dpkg/dpkg.cfg.d/quick", _QUICK_INSTALLS)
    bootstrap = ["debootstrap", "--variant=minbase", SUITE, root, *mirrors[:1]]
    run("unshare", "--mount", *bootstrap)
    hosts = re.findall(r"^Acquire::(?:Check-|https?::Proxy).*\n", run("apt-config", "dump"), re.M)
    own = ['APT::Get::Assume-Yes "true";\n', 'APT::Install-Recommends "false";\n']
    write(root / "etc/apt/apt.conf.d/unattended", "".join(hosts + own))
    write(root / "usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)  # Start no service.
    inside(root, "apt-get clean")
