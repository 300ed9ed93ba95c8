"""Commands that run one role in the foreground."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer

from tickwork.cli.django_site import django_site
from tickwork.cli.server.address import Address
from tickwork.common import loading, node_flags, trigger_presence

DEFAULT_BIND = "127.0.0.1:8000"


def _option(flag: node_flags.Flag, **limits: Any) -> Any:
    return typer.Option(flag.name, metavar=flag.metavar or None, help=flag.help, **limits)


Bind = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the console listens.")]
Name = Annotated[str | None, _option(node_flags.NAME)]
Slots = Annotated[int | None, _option(node_flags.SLOTS, min=1)]
Cpus = Annotated[float | None, _option(node_flags.CPUS)]
Memory = Annotated[str | None, _option(node_flags.MEMORY)]
AllowedUsers = Annotated[list[str] | None, _option(node_flags.ALLOW_USER)]
IsUnconfined = Annotated[bool, _option(node_flags.UNCONFINED)]
ContainerEngine = Annotated[str | None, _option(node_flags.CONTAINER_ENGINE)]
ContainerGrants = Annotated[list[str] | None, _option(node_flags.CONTAINER_GRANT)]


def web(
    bind: Bind = DEFAULT_BIND,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many processes serve requests.")
    ] = None,
    listener: Annotated[int | None, typer.Option(hidden=True)] = None,  # The socket of `up`.
) -> None:
    """Serve the console and the REST API."""
    from settings.environment import remember_address

    address = Address.parse(bind)
    if listener is None:
        address.require_free()
    with role_site():
        remember_address(str(address))
        _call("web", bind=str(address), workers=workers, listener=listener)


def trigger(
    name: Name = None,
    groups: Annotated[list[str] | None, _option(node_flags.GROUP)] = None,
    slots: Slots = None,
    cpus: Cpus = None,
    memory: Memory = None,
    allowed_users: AllowedUsers = None,
    env_file: Annotated[str | None, _option(node_flags.ENV_FILE)] = None,
    is_unconfined: IsUnconfined = False,
    container_engine: ContainerEngine = None,
    container_grants: ContainerGrants = None,
) -> None:
    """Plan due runs, and execute runs on this machine."""

    def keep_runs() -> None:
        import_module("trigger.direct.slow_start").keep_runs(name)  # By name, as a role is called.

    # It waits for the database itself, once it has its runner.
    with trigger_presence.shown_early(name), django_site(before_apps=keep_runs):
        _call(
            "trigger",
            name=name,
            groups=groups or [],
            slots=slots,
            cpus=cpus,
            memory=memory,
            allowed_users=allowed_users or [],
            env_file=env_file,
            is_unconfined=is_unconfined,
            container_engine=container_engine,
            container_grants=container_grants or [],
        )


def monitor(name: Name = None) -> None:
    """Watch for dead nodes and late work."""
    with role_site():
        _call("monitor", name=name)


@contextmanager
def role_site() -> Iterator[None]:
    """Django, once the database answers. Other commands fail at once if it does not."""
    with django_site():
        from tickwork.core.maintenance.startup import await_database

        await_database()
        yield


def _call(role: str, **options: object) -> None:
    from django.core.management import call_command, get_commands, load_command_class

    with loading.for_good():
        command = load_command_class(get_commands()[role], role)
    call_command(command, **options)
