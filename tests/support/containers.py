"""A real engine with a store of its own, a few tiny images, and real registries on loopback.

It is Podman, unless TICKWORK_TEST_DOCKER names one of Docker's stores: `classic` or `containerd`.
"""

import base64
import io
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.servers import free_port
from tests.support.waiting import wait_until

DOCKERS_STORE = os.environ.get("TICKWORK_TEST_DOCKER")
# These two have only links, and get the machine's own programs by a grant. Bash finds no `setsid`.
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
_REGISTRIES = """registry = [
    {{prefix = "{registry}", location = "{registry}", insecure = true}},
    {{prefix = "docker.io", location = "{hub}", insecure = true}},
]
"""
_REGISTRY = """version: 0.1
log: {{level: error, accesslog: {{disabled: true}}}}
storage: {{filesystem: {{rootdirectory: {folder}/registry}}}}
"""
_PRIVATE = """http: {{addr: "{registry}"}}
auth: {{htpasswd: {{realm: tests, path: {folder}/passwords}}}}
"""
_PUBLIC = 'http: {{addr: "{hub}"}}'


class Engine:
    """`hub` stands for Docker Hub. It has all that `registry` has, and asks for no login."""

    def __init__(self, folder):
        self.folder = folder
        self.program = shutil.which(self.kind)
        assert self.program, f"The tests need {self.kind}: run scripts/check.py"
        self.registry, self.hub = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self._made = set()

    def _write(self, name, text):
        (path := self.folder / name).write_text(text.format(**vars(self)))
        return str(path)

    def __call__(self, *words, given=None):
        done = subprocess.run(
            [*self.command, *words], env=os.environ | self.env, input=given, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def image(self, name):
        """One of the three above, made when it is first asked for."""
        if name not in self._made:
            self._made.add(name)
            shell = {DASH: "dash", BASH: "bash"}.get(name)
            self.make(name, shell and links_to(shell), path="/bin" if name == BASH else None)
        return name

    def make(self, name, links=None, version="1", path=None):
        changes = [f"ENV PATH={path}"] if path else []
        if is_busybox := links is None:
            links = dict.fromkeys(["bin/sh", "bin/cat", "bin/id", "bin/sleep"], "busybox")
            changes = ["WORKDIR /app", f"ENV VERSION={version}", "ENV PATH=/app/bin:/bin"]
            changes += ["ENV HOME=/root", "USER root", 'ENTRYPOINT ["/bin/false"]']
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
            for folder in ("bin", "app", "etc", "tmp"):
                _add(tar, folder, type=tarfile.DIRTYPE, mode=0o1777 if folder == "tmp" else 0o755)
            for link, target in links.items():
                _add(tar, link, type=tarfile.SYMTYPE, linkname=target)
            if is_busybox:
                tar.add(Path(shutil.which("busybox")).resolve(), "bin/busybox")
        options = [f"--change={change}" for change in changes]
        self("import", *options, "-", name, given=archive.getvalue())

    def publish(self, path, version="1", copy_of=None):
        """Put an image in the registry alone. Return its name and its digest."""
        name = f"{self.registry}/{path}"
        self("tag", copy_of, name) if copy_of else self.make(name, version=version)
        digest = self._push(name)
        self("rmi", name)
        return name, digest

    def containers(self):
        return self("ps", "--all", "--quiet").split()

    @contextmanager
    def serving_registry(self, *, as_hub=False):
        (self.folder / "passwords").write_text(PASSWORDS)
        address, more = (self.hub, _PUBLIC) if as_hub else (self.registry, _PRIVATE)
        program = shutil.which("docker-registry") or "registry"
        command = [program, "serve", self._write(f"{address}.yml", _REGISTRY + more)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                wait_until(lambda: _listens(address), "the registry")
                yield
            finally:
                server.kill()


class Podman(Engine):
    kind = "podman"

    @contextmanager
    def running(self):
        self.command = [self.program]
        texts = {"": _SETTINGS, "STORAGE_": _STORAGE, "REGISTRIES_": _REGISTRIES}
        self.env = {
            f"CONTAINERS_{kind}CONF": self._write(f"{kind}conf", texts[kind]) for kind in texts
        }
        try:
            yield
        finally:
            self("rmi", "--all", "--force")
            subprocess.run(["umount", self.folder / "store/overlay"], capture_output=True)

    def _push(self, name):
        self("push", "--quiet", f"--creds={LOGIN}", f"--digestfile={self.folder}/digest", name)
        return (self.folder / "digest").read_text()


class Docker(Engine):
    kind = "docker"

    @contextmanager
    def running(self):
        """It changes nothing of the machine's network, and its proxy leads nowhere."""
        host = f"unix://{self.folder}/socket"
        self.command = [self.program, f"--host={host}"]
        self.env = {"DOCKER_HOST": host, "DOCKER_CONFIG": str(self.folder)}
        auth = base64.b64encode(LOGIN.encode()).decode()
        logins = {"auths": {self.registry: {"auth": auth}}}
        (self.folder / "config.json").write_text(json.dumps(logins))
        settings = {
            **{name: f"{self.folder}/{name}" for name in ("data-root", "exec-root", "pidfile")},
            **dict.fromkeys(["iptables", "ip-forward", "ip-masq"], False),
            "bridge": "none",
            "hosts": [host],
            "registry-mirrors": [f"http://{self.hub}"],
            "features": {"containerd-snapshotter": DOCKERS_STORE == "containerd"},
        }
        (self.folder / "daemon.json").write_text(json.dumps(settings))
        command = ["dockerd", f"--config-file={self.folder}/daemon.json"]
        env = {"PATH": os.environ["PATH"], "HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"}
        with (log := self.folder / "log").open("w") as file:
            daemon = subprocess.Popen(command, env=env, stderr=file)
        try:
            wait_until(lambda: daemon.poll() or "API listen" in log.read_text(), "Docker", 120)
            assert daemon.poll() is None, log.read_text()
            uses_containerd = "containerd" in self("info", "--format={{.DriverStatus}}")
            assert uses_containerd == (DOCKERS_STORE == "containerd")
            yield
        finally:
            daemon.terminate()
            daemon.wait()
            subprocess.run(["umount", self.folder / "exec-root/netns/default"], capture_output=True)

    def _push(self, name):
        return re.search(r"digest: (\S+)", self("push", name))[1]


def _listens(address):
    with suppress(OSError), socket.create_connection(tuple(address.split(":"))):
        return True
    return False


def links_to(shell):
    libraries = {name: f"usr/{name}" for name in ("lib", "lib64")}
    return libraries | {"bin/sh": f"/usr/bin/{shell}", "bin/bash": "/usr/bin/bash"}


def _add(tar, path, **fields):
    entry = tarfile.TarInfo(path)
    for name, value in fields.items():
        setattr(entry, name, value)
    tar.addfile(entry)


@contextmanager
def temporary_engine():
    folder = Path(tempfile.mkdtemp(prefix="engine-", dir="/tmp"))
    engine = (Docker if DOCKERS_STORE else Podman)(folder)
    with ExitStack() as exits:
        exits.callback(shutil.rmtree, folder, ignore_errors=True)
        exits.enter_context(engine.running())
        try:
            yield engine
        finally:
            if left := engine.containers():
                engine("rm", "--force", *left)
    assert not left
