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
NGINX = "172.29.87.2"
METRICS_TOKEN = "m" * 24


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


def stop_up(machine):
    """Answers its exit status."""
    machine.sh("docker stop tickwork")
    status = int(machine.sh("docker wait tickwork"))
    machine.sh("docker rm tickwork")
    return status


@pytest.fixture(scope="module")
def up(machine):
    site = start_up(machine)
    announced = machine.sh("docker exec tickwork cat /var/lib/tickwork/client.json")
    site.token = json.loads(announced)["token"]
    yield site
    print(machine.sh("docker logs tickwork; docker rm --force tickwork; docker volume rm tickwork"))


def test_up_is_pid_1_and_its_link_works_from_outside(machine, up):
    link = machine.wait_until(
        lambda: re.search(r"link\): (\S+)", machine.sh("docker logs tickwork")), "the link"
    )
    assert "Save and sign in" in machine.http("GET", link[1])[1]

    command = "tr '\\0' ' ' < /proc/1/cmdline; id -un; touch ~/own; ls -A ~ | grep -c secret_key"
    run = up.submit(f"{command}; exit 7")
    assert run.await_end()["exit_code"] == 7
    assert re.fullmatch(r"\S+ \S+/tickwork up .* tickwork\n0", run.log())

    # One that is not reaped stays in /proc.
    orphan = machine.sh("docker exec tickwork sh -c 'sleep 1 > /dev/null 2>&1 & echo $!'")
    is_gone = f"docker exec tickwork test ! -e /proc/{int(orphan)}"
    machine.wait_until(lambda: machine.succeeds(is_gone), "PID 1 to reap an orphan")


def test_its_data_outlives_the_container(machine, up):
    def run_kept():
        run = Run(up, up.call("POST", "/projects/default/tasks/kept/runs")["id"])
        assert run.await_success() == "11"
        return run

    up.call("PUT", "/projects/default/secrets/WORD", value="open sesame")
    up.call("PUT", "/projects/default/tasks/kept", command="echo ${#WORD}", secrets=["WORD"])
    first, in_flight = run_kept(), up.begin(ENDLESS, retries=1, retry_delay=0)

    assert stop_up(machine) == 0
    start_up(machine)

    assert first.log() == "11"
    assert in_flight.await_attempts() == [("crashed", "shutdown"), SUCCEEDED]
    run_kept()
    assert {name: node["state"] for name, node in up.nodes().items()} == {"tickwork": "alive"}


def test_a_run_is_retried_after_its_container_was_killed(machine, up):
    in_flight = up.begin(ENDLESS, retries=1, retry_delay=0)

    machine.sh("docker rm --force tickwork")
    start_up(machine)

    assert in_flight.await_attempts() == [("crashed", "node_lost"), SUCCEEDED]
    assert in_flight.log(attempt=1).startswith("begun")


@pytest.fixture(scope="module")
def compose(machine):
    def bring_up():
        machine.sh(f"{DEPLOY}; echo TICKWORK_METRICS_TOKEN={METRICS_TOKEN} > settings.env")
        machine.sh(f"cd {disk.CHECKOUT}\n{COMPOSE_UP.script} > /root/link", 1200)
        token = "docker compose exec web-2 tickwork token create checks --superuser"
        machine.sh(f"{DEPLOY}; {token} > /root/token")

    machine.once("compose", bring_up)
    site = Site(machine, f"https://{disk.CONSOLE}", machine.sh("cat /root/token"))
    site.await_console()
    yield site
    print(machine.sh(f"{DEPLOY}; docker compose logs --tail=15"))


def assert_all_are_up(site):
    """Answers their containers' ids."""

    def have_two_each():
        headers = {"Authorization": f"Bearer {METRICS_TOKEN}"}
        metrics = site.machine.http("GET", f"{site.url}/metrics", headers)[1]
        live = re.findall(r'^tickwork_(?:services|nodes)\{\w+="(\w+)"\} 2\b', metrics, re.M)
        return sorted(live) == ["alive", "monitor", "web", "worker"]

    site.machine.wait_until(have_two_each, "two of each role to beat", 180)
    listing = "{{.Id}} {{.Name}} {{.State.Status}} {{.RestartCount}}"
    ids = "$(docker compose ps --all --quiet)"
    lines = site.machine.sh(f"{DEPLOY}; docker inspect --format '{listing}' {ids}")
    states = {line.split(maxsplit=1)[1] for line in lines.splitlines()}
    doubled = [f"{role}-{n}" for role in ("trigger", "monitor", "worker", "web") for n in (1, 2)]
    running = {f"/tickwork-{name}-1 running 0" for name in ["mysql", "redis", "nginx", *doubled]}
    assert states == {"/tickwork-migrate-1 exited 0", *running}
    return {line.split()[0] for line in lines.splitlines()}


def test_compose_brings_up_a_cluster_that_does_work(machine, compose):
    link = re.findall(r"https://\S+", machine.sh("cat /root/link"))[-1]
    assert "Save and sign in" in machine.http("GET", link)[1]
    assert_all_are_up(compose)
    machine.sh(f"{DEPLOY}; docker compose exec trigger-1 tickwork doctor")

    compose.call("PUT", "/projects/shop")
    assert compose.call("GET", "/projects/shop/audit")["items"][0]["address"] not in (NGINX, None)
    finds_key = "grep -qs 'TICKWORK_SECRET_KE[Y]' /proc/*/environ"
    for node in ("trigger-1", "trigger-2"):
        machine.sh(f'docker exec tickwork-{node}-1 sh -c "{finds_key}"')
        command = f"id -u; stat -c %U:%a /var/lib/tickwork; ! {finds_key}"
        assert compose.output(command, node=node).split() == ["65534", "root:700"]
    assert int(compose.output("id -u", project="shop")) > 2_000_000_000


def test_composes_upgrade_replaces_each_role_after_its_runs(machine, compose):
    before, counter = assert_all_are_up(compose), compose.count(node="trigger-1")
    rebuilt = "printf 'FROM tickwork:local\\nLABEL built=%s' $(date +%s)"
    machine.sh(f"{rebuilt} | docker build --tag tickwork:local -")
    draining = "until docker logs tickwork-trigger-1-1 2>&1 | grep -q Draining; do sleep 5; done"
    machine.sh(f"({draining}; docker exec tickwork-trigger-1-1 touch {counter.gate}) &")
    ask = f"curl --silent --output /dev/null --write-out '%{{http_code}}\\n' {compose.url}/healthz"
    asking = machine.sh(f"while sleep 1; do {ask} || true; done > /root/answers & echo $!")

    machine.sh(f"{DEPLOY}\n{COMPOSE_UPGRADE.script}", 1200)

    assert machine.sh(f"kill {asking}; sort --unique /root/answers") == "200"
    counter.assert_undisturbed()
    assert len(assert_all_are_up(compose) - before) == 8
    assert compose.output("echo afterwards", node="trigger-2") == "afterwards"
