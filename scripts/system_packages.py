"""The programs and headers that the tests need from the operating system."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from bootstrap import PYTHON, can_make_environments, say

INSTALL_COMMANDS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "brew": "brew install",
}
# Debian has no package of these programs without a system service. The tests start their own.
SERVICES = {
    "docker-registry": ["docker-registry"],
    "nginx": ["nginx"],
    "rabbitmq-server": ["rabbitmq-server"],
    "erlang-base": ["epmd.socket", "epmd.service"],
}
NO_POSTGRESQL_CLUSTER = (
    "/etc/postgresql-common/createcluster.d/tickwork-tests.conf",
    "create_main_cluster = false\n",
)
NO_SERVICE_STARTS = ("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")  # See invoke-rc.d(8).


class Need(NamedTuple):
    is_met: bool
    apt: str
    dnf: str
    brew: str


def needs() -> "list[Need]":
    python_headers = Path(sysconfig.get_path("include"), "Python.h")
    return [
        # Debian's mariadb-server and redis-server would each start a system service. These
        # hold the same programs: redis-server is only a link to redis-check-rdb.
        Need(_found("mariadbd"), "mariadb-server-core", "mariadb-server", "mariadb"),
        Need(_found("my_print_defaults"), "mariadb-client-core", "mariadb-server", "mariadb"),
        Need(_found("redis-server", "redis-check-rdb"), "redis-tools", "redis", "redis"),
        Need(_has_postgresql(), "postgresql", "postgresql-server", "postgresql"),
        Need(_found("epmd"), "erlang-base", "erlang-erts", "erlang"),
        Need(_found("rabbitmq-server"), "rabbitmq-server", "rabbitmq-server", "rabbitmq"),
        Need(_found("chromium", "chromium-browser"), "chromium", "chromium", "chromium"),
        Need(not _lacks_headless_shell(), "chromium-headless-shell", "chromium", "chromium"),
        Need(_found("javac"), "default-jdk-headless", "java-devel", "openjdk"),
        Need(_found("faketime"), "faketime", "libfaketime", "libfaketime"),
        Need(_found("git"), "git", "git", "git"),
        Need(_found("nginx"), "nginx", "nginx", "nginx"),
        Need(_found("tinyproxy"), "tinyproxy-bin", "tinyproxy", "tinyproxy"),
        Need(_found("openssl"), "openssl", "openssl", "openssl"),
        Need(_found("podman"), "podman", "podman", "podman"),
        Need(_found("runc"), "runc", "runc", "runc"),
        Need(_found("newuidmap"), "uidmap", "shadow-utils", "podman"),
        Need(
            Path("/usr/lib/podman/netavark").exists() or not _found("apt-get"), "netavark", "", ""
        ),
        Need(
            _found("docker-registry", "registry"),
            "docker-registry",
            "docker-distribution",
            "distribution",
        ),
        Need(_has_static_busybox(), "busybox-static", "busybox", "busybox"),
        # Tasks run as an unprivileged user, who may be unable to read this interpreter.
        Need(Path("/usr/bin/python3").exists(), "python3", "python3", "python"),
        Need(can_make_environments(), f"{PYTHON}-venv", PYTHON, "python"),
        # The rest builds mysqlclient.
        Need(_found("cc"), "build-essential", "gcc", "gcc"),
        Need(_found("pkg-config"), "pkg-config", "pkgconf-pkg-config", "pkgconf"),
        Need(python_headers.exists(), f"{PYTHON}-dev", f"{PYTHON}-devel", "python"),
        Need(_has_client_headers(), "libmariadb-dev", "mariadb-connector-c-devel", "mariadb"),
    ]


def install_missing() -> None:
    """Install with apt-get where that needs no password; else exit with the line to type."""
    missing = [need for need in needs() if not need.is_met]
    if not missing:
        return
    manager = next(filter(shutil.which, INSTALL_COMMANDS), "apt-get")
    column = "apt" if manager == "apt-get" else manager
    packages = sorted({getattr(need, column) for need in missing})
    if not (shutil.which("apt-get") and _may_be_root() and _apt_install(packages)):
        line = " ".join([INSTALL_COMMANDS[manager], *packages])
        sys.exit(f"The tests need more packages. Install them, then run this again:\n{line}")


def _found(*programs: str) -> bool:
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/libexec"])
    return any(shutil.which(program, path=path) for program in programs)


def _lacks_headless_shell() -> bool:
    """The tests are quicker with it, and Debian has it."""
    is_debian = _found("apt-get") and platform.freedesktop_os_release()["ID"] == "debian"
    return is_debian and not _found("chromium-headless-shell")


def _has_static_busybox() -> bool:
    """The tests make an image of it alone."""
    program = shutil.which("busybox")
    return bool(program) and b"/ld-linux" not in Path(str(program)).read_bytes()[:4096]


def _has_postgresql() -> bool:
    return _found("initdb") or any(Path("/usr/lib/postgresql").glob("*/bin/initdb"))


def _has_client_headers() -> bool:
    return any(_succeeds("pkg-config", "--exists", name) for name in ("libmariadb", "mysqlclient"))


def _may_be_root() -> bool:
    return os.geteuid() == 0 or _succeeds("sudo", "-n", "true")


def _succeeds(*command: str) -> bool:
    return _found(command[0]) and subprocess.call(command, stderr=subprocess.DEVNULL) == 0


def _apt_install(packages: "list[str]") -> bool:
    say(f"Installing {' '.join(packages)} ...")
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "--no-remove"]
    subprocess.call([*apt, "update"])  # One broken source fails it, yet the install may work.
    services = [service for package in packages for service in SERVICES.get(package, [])]
    with ExitStack() as files:
        if "postgresql" in packages:
            files.enter_context(_temporary_file(sudo, *NO_POSTGRESQL_CLUSTER))
        if services and not os.path.lexists(NO_SERVICE_STARTS[0]):
            files.enter_context(_temporary_file(sudo, *NO_SERVICE_STARTS))
        status = subprocess.call([*apt, "install", "--no-install-recommends", *packages])
    for service in services:  # Or the next boot would start it.
        _succeeds(*sudo, "systemctl", "disable", service)
        _succeeds(*sudo, "systemctl", "stop", service)  # The machine's own policy may allow starts.
    return status == 0


@contextmanager
def _temporary_file(sudo: "list[str]", path: str, text: str) -> "Iterator[None]":
    write = [*sudo, "install", "-D", "-m755", "/dev/stdin", path]
    subprocess.run(write, input=text.encode(), check=False)
    try:
        yield
    finally:
        subprocess.call([*sudo, "rm", "-f", path])
