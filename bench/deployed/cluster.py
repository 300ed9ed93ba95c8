"""A cluster on one machine, installed by the lines of the operations manual."""

from pathlib import Path

from bench.deployed import manual
from bench.deployed.api import Site
from bench.deployed.disk import CONSOLE, SOURCE, TLS
from bench.deployed.machine import Machine

TRIGGER = "machine"  # Its node has the host's name.
ROLES = ("trigger", "monitor", "worker", "web@8001", "web@8002")
# Each in place of 5 minutes. All other timing is the default.
DRAIN_SECONDS, MAX_SILENCE = 10, 30
SETTINGS = "/etc/tickwork/tickwork.env"
ADMIN = f"set -a; . {SETTINGS}; set +a; export PATH=/opt/tickwork/current/bin:$PATH"
_FILL_IN = f"""
sed -i -e 's/:@/:choose-a-password@/' -e "s/SECRET_KEY=/&$(openssl rand -hex 32)/" {SETTINGS}
cat >> {SETTINGS} <<END
TRIGGER_FLAGS='--allow-user ann'
WEB_FLAGS='--workers 1'
TICKWORK_DRAIN_SECONDS={DRAIN_SECONDS}
TICKWORK_MAX_SILENCE={MAX_SILENCE}
TICKWORK_ALERT_NETWORKS=127.0.0.0/8
END
"""


def install(machine: Machine, checkout: str, operations: Path) -> Site:
    machine.once("install", lambda: _install(machine, checkout, operations))
    return Site(machine, f"https://{CONSOLE}", machine.sh("cat /root/token"))


def _install(machine: Machine, checkout: str, operations: Path) -> None:
    release, tables, roles, proxy, check = manual.blocks(operations, "Install a cluster")
    database = manual.blocks(SOURCE / "docs/reference/settings.md", "MySQL")[0]
    machine.sh(f"""
        for user in ann bob carol; do useradd --create-home $user; done
        echo requirepass choose-a-password >> /etc/redis/redis.conf
        systemctl enable --now mariadb redis-server nginx
        mariadb -e "{database.script}"
        cp {TLS}/*.pem {checkout}
    """)
    steps = [f"cd {checkout}", release.script, _FILL_IN, tables.script, roles.script, proxy.script]
    machine.sh("\n".join([*steps, "tickwork token create checks --superuser > /root/token"]), 900)
    site = Site(machine, f"https://{CONSOLE}", machine.sh("cat /root/token"))
    site.await_console()
    site.await_node(TRIGGER)
    machine.sh(f"{ADMIN}\nexec > /root/last-step.txt\n{check.script}")


def join_lines(site: Site, group: str, name: str) -> str:
    """As the console gives them."""
    return "\n".join(site.call("POST", "/join-tokens", groups=[group], name=name)["commands"])


def unit(machine: Machine, name: str, key: str) -> str:
    return machine.sh(f"systemctl show --value --property={key} tickwork-{name}")


def assert_all_is_well(machine: Machine) -> None:
    """Every role is running, and none has exited by itself since it was started."""
    units = " ".join(f"tickwork-{role}" for role in ROLES)
    states = machine.sh(f"systemctl show --property=SubState,NRestarts {units}").split()
    assert sorted(set(states)) == ["NRestarts=0", "SubState=running"]
