"""The real Podman with a store of its own, a few tiny images, and a real registry on loopback."""

import io
import os
import shutil
import socket
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.servers import free_port
from tests.support.waiting import wait_until

# These two have only links, and get the machine's own programs by a grant.
DASH, BASH = "localhost/dash:1", "localhost/bash:1"
PROGRAMS = "volume=/usr:/usr:ro"
BUSYBOX = "localhost/busybox:1"  # It has a WORKDIR, variables and an ENTRYPOINT.
LOGIN = "robot:pull-me:please"
PASSWORDS = "robot:$2b$04$gFr4LkAUVlrxLjb/3mHoo.Y.rk22/lK7ww4zV22iCg01fmnJlEM7m\n"

# crun refuses a machine that has both versions of cgroups. Podman's own limits take a privilege.
_SETTINGS = """[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[network]
network_backend = "netavark"
network_config_dir = "{folder}/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "{folder}/tmp"
"""
_STORAGE = """[storage]
driver = "overlay"
runroot = "{folder}/run"
graphroot = "{folder}/store"
rootless_storage_path = "{folder}/store"
"""
_REGISTRIES = '[[registry]]\nlocation = "{registry}"\ninsecure = true\n'
_REGISTRY = """version: 0.1
log: {{level: error, accesslog: {{disabled: true}}}}
storage: {{filesystem: {{rootdirectory: {folder}/registry}}}}
http: {{addr: "{registry}"}}
auth: {{htpasswd: {{realm: tests, path: {folder}/passwords}}}}
"""


class Podman:
    def __init__(self, folder):
        self.folder = folder
        self.program = shutil.which("podman")
        assert self.program, "The tests need podman: run scripts/check.py"
        self.registry = f"127.0.0.1:{free_port()}"
        texts = {"": _SETTINGS, "STORAGE_": _STORAGE, "REGISTRIES_": _REGISTRIES}
        self.env = {
            f"CONTAINERS_{kind}CONF": self._write(f"{kind}conf", texts[kind]) for kind in texts
        }
        self._made = set()

    def _write(self, name, text):
        (path := self.folder / name).write_text(text.format(**vars(self)))
        return str(path)

    def __call__(self, *words, given=None):
        done = subprocess.run(
            [self.program, *words], env=os.environ | self.env, input=given, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def image(self, name):
        """One of the three above, made when it is first asked for."""
        if name not in self._made:
            self._made.add(name)
            self.make(name, *{DASH: (_links("dash"),), BASH: (_links("bash"),)}.get(name, ()))
        return name

    def make(self, name, links=None, version="1"):
        changes = []
        if is_busybox := links is None:
            links = dict.fromkeys(["bin/sh", "bin/cat", "bin/id", "bin/sleep"], "busybox")
            changes = ["WORKDIR /app", f"ENV VERSION={version}", "ENV PATH=/app/bin:/bin"]
            changes += ["ENV HOME=/root", "USER root", 'ENTRYPOINT ["/bin/false"]']
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
            for path in ("bin", "app", "etc", "tmp"):
                _add(tar, path, type=tarfile.DIRTYPE, mode=0o1777 if path == "tmp" else 0o755)
            for path, target in links.items():
                _add(tar, path, type=tarfile.SYMTYPE, linkname=target)
            if is_busybox:
                tar.add(Path(shutil.which("busybox")).resolve(), "bin/busybox")
        options = [f"--change={change}" for change in changes]
        self("import", "--quiet", *options, "-", name, given=archive.getvalue())

    def publish(self, path, version="1", copy_of=None):
        """Put an image in the registry alone. Return its name and its digest."""
        name, digest = f"{self.registry}/{path}", self.folder / "digest"
        self("tag", copy_of, name) if copy_of else self.make(name, version=version)
        self("push", "--quiet", f"--creds={LOGIN}", f"--digestfile={digest}", name)
        self("rmi", name)
        return name, digest.read_text()

    def containers(self):
        return self("ps", "--all", "--quiet").split()

    @contextmanager
    def serving_registry(self):
        (self.folder / "passwords").write_text(PASSWORDS)
        program = shutil.which("docker-registry") or "registry"
        command = [program, "serve", self._write("registry.yml", _REGISTRY)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                wait_until(self._registry_listens, "the registry")
                yield
            finally:
                server.kill()

    def _registry_listens(self):
        with suppress(OSError), socket.create_connection(tuple(self.registry.split(":"))):
            return True
        return False


def _links(shell):
    libraries = {name: f"usr/{name}" for name in ("lib", "lib64")}
    return libraries | {"bin/sh": f"/usr/bin/{shell}", "bin/bash": "/usr/bin/bash"}


def _add(tar, path, **fields):
    entry = tarfile.TarInfo(path)
    for name, value in fields.items():
        setattr(entry, name, value)
    tar.addfile(entry)


@contextmanager
def temporary_podman():
    podman = Podman(Path(tempfile.mkdtemp(prefix="podman-", dir="/tmp")))
    try:
        yield podman
    finally:
        left = podman.containers()
        podman("rm", "--all", "--force")
        podman("rmi", "--all", "--force")
        subprocess.run(["umount", podman.folder / "store/overlay"], capture_output=True)
        shutil.rmtree(podman.folder, ignore_errors=True)
    assert not left
