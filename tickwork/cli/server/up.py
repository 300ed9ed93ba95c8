"""`tickwork up`: every role on one machine."""

import fcntl
import shlex
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from tickwork.cli.django_site import django_site
from tickwork.cli.errors import Failure
from tickwork.cli.server import demo, demo_tasks
from tickwork.cli.server.address import Address
from tickwork.cli.server.roles import (
    DEFAULT_BIND,
    AllowedUsers,
    Bind,
    ContainerEngine,
    ContainerGrants,
    Cpus,
    IsUnconfined,
    Memory,
    Name,
    Slots,
)
from tickwork.client import local

TOKEN_NAME = "local"

IsDemo = Annotated[
    bool, typer.Option("--demo", help="Run example tasks, in a data folder of their own.")
]


def up(
    bind: Bind = DEFAULT_BIND,
    name: Name = None,
    slots: Slots = None,
    cpus: Cpus = None,
    memory: Memory = None,
    allowed_users: AllowedUsers = None,
    is_unconfined: IsUnconfined = False,
    container_engine: ContainerEngine = None,
    container_grants: ContainerGrants = None,
    is_demo: IsDemo = False,
) -> None:
    """Migrate, then run and supervise every role on this machine."""
    from settings import environment
    from tickwork.cli.server.processes import LISTENER
    from tickwork.cli.server.supervisor import Role, Supervisor

    address = Address.parse(bind)
    trigger_flags = [f"--allow-user={user}" for user in allowed_users or []]
    offer = {"name": name, "slots": slots, "cpus": cpus, "memory": memory}
    offer["container-engine"] = container_engine
    trigger_flags += [f"--container-grant={grant}" for grant in container_grants or []]
    trigger_flags += [f"--{flag}={value}" for flag, value in offer.items() if value is not None]
    if is_unconfined:
        trigger_flags.append("--unconfined")
    if is_demo:
        demo.isolate()

    with django_site(), _only_up_on(environment.home()):
        address.require_free()
        environment.remember_address(str(address))
        greeting = _migrate_and_greet(is_demo)
        server = local.Server(f"http://{address.from_here}", _local_token(environment.home()))
        senders = ["monitor", "worker"] if environment.redis_url() else ["monitor"]
        listener = address.listen()
        web = _tickwork("web", f"--bind={address}", f"--listener={LISTENER}")
        of_server = ("trigger", *trigger_flags, "--group=web")
        servers = demo_tasks.SERVERS if is_demo else ()
        supervisor = Supervisor(
            trigger=Role("trigger", _tickwork("trigger", *trigger_flags)),
            others=[
                Role("web", web, listener=listener),
                *(Role(role, _tickwork(role), sends_alerts=True) for role in senders),
                *(Role(node, _tickwork(*of_server, f"--name={node}")) for node in servers),
            ],
            has_unsent_alerts=_has_unsent_alerts,
        )
        serving = _serving(listener, environment.home(), server)
        supervisor.run(is_ready=address.is_healthy, greeting=greeting, serving=serving)


@contextmanager
def _serving(listener: socket.socket, home: Path, server: local.Server) -> Iterator[None]:
    """Hold the port while the web role restarts, or a task could take it and get the token."""
    with listener, local.announced(home, server):
        yield


def _tickwork(*arguments: str) -> list[str]:
    # Without -P, a settings.py or a trigger/ in the current folder would shadow ours.
    return [sys.executable, "-P", "-m", "tickwork.cli", *arguments]


@contextmanager
def _only_up_on(home: Path) -> Iterator[None]:
    with (home / "up.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(
                f"Another `tickwork up` is using {home}. Stop it, or set another TICKWORK_HOME."
            ) from None
        yield


def _has_unsent_alerts() -> bool:
    """Only those that have had no answer yet: one that failed waits for the next start."""
    from django.db import Error

    from tickwork.core.models import Delivery, DeliveryState

    try:
        return Delivery.objects.filter(state=DeliveryState.PENDING, errors=[]).exists()
    except Error:
        return False


def _local_token(home: Path) -> str:
    """The token of this machine's client commands: that of the last start, while it is valid."""
    from django import db

    from tickwork.core.accounts import tokens

    last = local.last_announced(home)
    is_valid = last and tokens.find(last.token)
    token = last.token if last and is_valid else tokens.create_for_superuser(TOKEN_NAME)
    db.connections.close_all()
    return token


def _migrate_and_greet(is_demo: bool) -> str:
    from settings.environment import console_url, home
    from tickwork.core.accounts import access
    from tickwork.core.maintenance import schema

    schema.migrate()
    lines = [f"Tickwork is running at {console_url()}"]
    if is_demo:
        demo.furnish()
        lines.append(f"This is a demo. Its data is in {home()}; delete that to start afresh.")
        lines.append(f"To try commands on it: export TICKWORK_HOME={shlex.quote(str(home()))}")
    if not access.has_admin():
        lines.append(f"Create the first admin (one-time link): {access.create_admin_link()}")
    return "\n".join(lines)
