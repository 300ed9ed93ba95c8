"""The image and the Compose file, by the manual's lines, on Debian's Docker."""

import json
import re

import pytest

from bench.deployed import disk, manual
from bench.deployed.api import SUCCEEDED, Run, Site

PAGE = disk.SOURCE / "docs/operate/deployment.md"
(ONE_CONTAINER,) = manual.blocks(PAGE, "One container")
COMPOSE_UP, COMPOSE_UPGRADE = manual.blocks(PAGE, "Containers")
DEPLOY = f"cd {disk.CHECKOUT}/deploy"
ENDLESS = "echo begun; [ $TICKWORK_ATTEMPT = 2 ] || sleep 3000"


@pytest.fixture(scope="module")
def machine(machines):
    machine = machines.get("docker")
    machine.once("load", lambda: machine.sh(f"systemctl start docker; docker load < {disk.IMAGES}"))
    return machine


def start_up(machine, token=""):
    machine.sh(ONE_CONTAINER.script)
    site = Site(machine, "http://127.0.0.1:8000", token)
    site.await_console()
    return site


@pytest.fixture
def up(machine):
    site = start_up(machine)
    site.token = json.loads(machine.sh("docker exec tickwork sh -c 'cat ~/client.json'"))["token"]
    yield site
    print(machine.sh("docker logs tickwork; docker rm --force tickwork; docker volume rm tickwork"))


def test_up_is_pid_1_and_its_data_outlives_the_container(machine, up):
    link = machine.wait_until(
        lambda: re.search(r"link\): (\S+)", machine.sh("docker logs tickwork")), "the link"
    )
    assert machine.http("GET", link[1])[0] == 200
    up.call("PUT", "/projects/default/secrets/WORD", value="open sesame")
    command = "tr '\\0' ' ' < /proc/1/cmdline; id -un; (true &); exit ${#WORD}"
    up.call("PUT", "/projects/default/tasks/kept", command=command, secrets=["WORD"])
    first = Run(up, up.call("POST", "/projects/default/tasks/kept/runs")["id"])
    assert first.await_end()["exit_code"] == len("open sesame")
    assert re.search(r"/tickwork up .* tickwork$", log := first.log())
    assert "Z" not in machine.sh("docker top tickwork -o pid,stat")
    in_flight = up.begin(ENDLESS, retries=1, retry_delay=0)

    assert machine.sh("docker stop tickwork > /dev/null; docker wait tickwork") == "0"
    machine.sh("docker rm tickwork")
    start_up(machine)

    assert first.log() == log
    assert in_flight.await_attempts() == [("crashed", "shutdown"), SUCCEEDED]
    second = Run(up, up.call("POST", "/projects/default/tasks/kept/runs")["id"])
    assert second.await_end()["exit_code"] == len("open sesame")
    assert [node["state"] for node in up.nodes().values()] == ["alive"]


@pytest.fixture(scope="module")
def compose(machine):
    def bring_up():
        machine.sh(f"cd {disk.CHECKOUT}\n{COMPOSE_UP.script} > /root/link", 1200)
        token = "docker compose exec web-2 tickwork token create checks --superuser"
        machine.sh(f"{DEPLOY}; {token} > /root/token")

    machine.once("compose", bring_up)
    site = Site(machine, f"https://{disk.CONSOLE}", machine.sh("cat /root/token"))
    site.await_console()
    yield site
    print(machine.sh(f"{DEPLOY}; docker compose logs --tail=15"))


def assert_all_are_up(machine):
    """Answers their ids."""
    listing = "{{.Id}} {{.Name}} {{.State.Status}} {{.RestartCount}}"
    lines = machine.sh(f"docker inspect --format '{listing}' $(docker ps --all --quiet)")
    states = {line.split(maxsplit=1)[1] for line in lines.splitlines()}
    doubled = [f"{role}-{n}" for role in ("trigger", "monitor", "worker", "web") for n in (1, 2)]
    running = {f"/tickwork-{name}-1 running 0" for name in ["mysql", "redis", "nginx", *doubled]}
    assert states == {"/tickwork-migrate-1 exited 0", *running}
    return {line.split()[0] for line in lines.splitlines()}


def test_compose_brings_up_a_cluster_that_does_work(machine, compose):
    link = re.findall(r"https://\S+", machine.sh("cat /root/link"))[-1]
    assert "Save and sign in" in machine.http("GET", link)[1]
    compose.call("PUT", "/projects/shop")
    command = "id -u; ! grep -qs TICKWORK_SECRET_KEY /proc/*/environ"
    for node in ("trigger-1", "trigger-2"):
        compose.await_node(node)
        assert compose.output(command, node=node) == "65534"
    assert int(compose.output(command, project="shop")) > 2_000_000_000
    print(machine.sh(f"{DEPLOY}; docker compose exec trigger-1 tickwork doctor"))
    assert_all_are_up(machine)


def test_composes_upgrade_replaces_each_role_after_its_runs(machine, compose):
    before, counter = assert_all_are_up(machine), compose.count(node="trigger-1")
    rebuilt = "printf 'FROM tickwork:local\\nLABEL built=%s' $(date +%s)"
    machine.sh(f"{rebuilt} | docker build --tag tickwork:local -")
    draining = "until docker logs tickwork-trigger-1-1 2>&1 | grep -q Draining; do sleep 5; done"
    machine.sh(f"({draining}; docker exec tickwork-trigger-1-1 touch {counter.gate}) &")

    machine.sh(f"{DEPLOY}\n{COMPOSE_UPGRADE.script}", 1200)

    counter.assert_undisturbed()
    assert len(assert_all_are_up(machine) - before) == 8
    assert compose.output("echo afterwards", node="trigger-2") == "afterwards"
