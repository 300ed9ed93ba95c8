"""Tasks in containers, with each engine and each kind of user. No cluster takes part."""

import pytest

from bench.deployed import disk
from tests.support.containers import LOGIN, PASSWORDS

REGISTRY = "127.0.0.1:5000"
CODE = "/opt/containers"
PYTHON = "$(ls -dv /opt/tickwork/[0-9]*/bin/python | tail -1)"
SET_UP = f"""
mkdir -p {CODE}
printf %s '{PASSWORDS}' > /etc/docker/registry/passwords
cat > /etc/docker/registry/config.yml <<END
version: 0.1
storage: {{filesystem: {{rootdirectory: /var/lib/docker-registry}}}}
http: {{addr: "{REGISTRY}"}}
auth: {{htpasswd: {{realm: checks, path: /etc/docker/registry/passwords}}}}
END
printf '[[registry]]\\nlocation = "{REGISTRY}"\\ninsecure = true\\n' \\
    >> /etc/containers/registries.conf
useradd --create-home rita; loginctl enable-linger rita
useradd --create-home --groups docker dora
systemctl start docker-registry
"""
AS_USER = {
    "root": "env HOME=/root",
    "rita": "systemd-run --user --machine=rita@ --quiet --pipe --wait --property=Delegate=yes",
    "dora": "runuser --user dora --",
}


@pytest.mark.parametrize(
    ("engine", "user"),
    [("podman", "root"), ("podman", "rita"), ("docker", "root"), ("docker", "dora")],
)
def test_the_runner_keeps_its_promises(machines, engine, user):
    machine = machines.get("containers")
    machine.once("containers", lambda: machine.sh(SET_UP))
    guest = (disk.HERE / "containers_guest.py").read_text()
    machine.sh(f"cat > {CODE}/guest.py <<'END'\n{guest}END")
    if engine == "docker":
        machine.sh("systemctl start docker")

    check = f"{PYTHON} {CODE}/guest.py {engine} {REGISTRY} {LOGIN}"
    printed = machine.sh(f"cd /; {AS_USER[user]} {check}", seconds=900)

    assert f"limits: 50000 100000 {2**26}" in printed
    assert "Traceback" not in printed
