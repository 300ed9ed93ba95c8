"""Usage: python -m bench.deployed [--keep] [-k WORDS] [other flags of pytest]

Make an emulated Debian, and check the systemd units, cgroup v2, the image and Compose in it.
With --keep, the machines are only paused afterwards, and the next run goes on with them.
"""

import os
import shutil
import sys

import pytest

from bench.deployed import debian, disk

PROGRAMS = {
    "debootstrap": "debootstrap",
    "mke2fs": "e2fsprogs",
    "podman": "podman",
    "crun": "crun",
    "qemu-img": "qemu-utils",
    "qemu-system-x86_64": "qemu-system-x86",
}


def main(flags: list[str]) -> int:
    if {"-h", "--help"} & set(flags):
        print(__doc__)
        return 0
    if os.geteuid() != 0 or not shutil.which("apt-get") or os.uname().machine != "x86_64":
        sys.exit("This needs root, on Debian or Ubuntu for x86-64.")
    if missing := [package for name, package in PROGRAMS.items() if not shutil.which(name)]:
        debian.run("apt-get", "update")
        debian.run("apt-get", "install", "--yes", "--no-install-recommends", *missing)
    disk.make()
    own = ["-v", "--tb=short", "--timeout=0", "-p", "no:django", "-o", "python_files=check_*.py"]
    return pytest.main([str(disk.HERE), *own, *flags])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
