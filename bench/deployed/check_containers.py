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
useradd --create-home --groups docker dora
useradd --create-home --system sam
for user in rita ruth; do useradd --create-home $user; loginctl enable-linger $user; done
systemctl start docker-registry
"""
AS_USER = {
    "root": "env HOME=/root",
    "dora": "runuser --user dora --",
    **{
        user: f"systemd-run --user --machine={user}@ --quiet --pipe --wait --property=Delegate=yes"
        for user in ("rita", "ruth")
    },
}
ROOTLESS_DOCKER = """
systemd-run --user --machine=ruth@ --property=Delegate=yes --property=Type=notify \
    --property=NotifyAccess=all --property=TimeoutStartSec=600 --setenv=PATH=/usr/sbin:/usr/bin \
    /usr/share/docker.io/contrib/dockerd-rootless.sh
# Its network is its own, so the registry must listen there too.
nsenter --net --target "$(pgrep --uid ruth --exact dockerd)" \
    docker-registry serve /etc/docker/registry/config.yml > /dev/null 2>&1 &
"""
ENGINES = {
    ("podman", "root"): "",
    ("podman", "rita"): "systemctl --user --machine=rita@ start podman.socket",
    ("docker", "root"): "systemctl start docker",
    ("docker", "dora"): "systemctl start docker",
    ("docker", "ruth"): ROOTLESS_DOCKER,
}


@pytest.fixture
def machine(machines):
    machine = machines.get("containers")
    machine.once("containers", lambda: machine.sh(SET_UP))
    return machine


@pytest.mark.parametrize(("engine", "user"), ENGINES)
def test_the_runner_keeps_its_promises(machine, engine, user):
    guest = (disk.HERE / "containers_guest.py").read_text()
    machine.sh(f"cat > {CODE}/guest.py <<'END'\n{guest}END")
    machine.once(f"{engine}-{user}", lambda: machine.sh(ENGINES[engine, user]))

    check = f"{PYTHON} {CODE}/guest.py {engine} {REGISTRY} {LOGIN}"
    assert "Traceback" not in machine.sh(f"cd /; {AS_USER[user]} {check}", seconds=900)


def test_a_user_without_subordinate_ids_is_offered_no_podman(machine):
    def find(chosen):
        code = f"from trigger.node import engines; print(engines.find({chosen}, []))"
        return machine.sh(f'cd /; runuser --user sam -- {PYTHON} -c "{code}" || true')

    assert (find(None), machine.sh("ls -A ~sam | grep local || true")) == ("None", "")
    assert "needs a range of ids in /etc/subuid" in find("'podman'")
    assert find(None) == "None"
