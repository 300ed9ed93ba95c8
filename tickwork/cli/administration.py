"""Commands that work on the database, with or without a running server."""

from typing import Annotated

import typer

from tickwork.cli.django_site import django_site, migrated_site, operator
from tickwork.cli.errors import BadInput


def migrate() -> None:
    """Create or upgrade the tables."""
    with django_site():
        from tickwork.core.db import schema

        schema.migrate()
    typer.echo("The database is up to date.")


def admin_link() -> None:
    """Print a one-time link that creates or resets a superuser."""
    with migrated_site():
        from tickwork.core.accounts import access

        typer.echo(access.create_admin_link())


def create_token(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What the token is for.")],
    superuser: Annotated[bool, typer.Option("--superuser", help="It may do anything.")] = False,
) -> None:
    """Create a token and print it. It cannot be shown again."""
    if not superuser:
        raise BadInput(
            "Add --superuser: this command only makes tokens that may do anything. "
            "A project's tokens are made in the console or through the API."
        )
    with migrated_site():
        from tickwork.core.accounts import tokens

        typer.echo(tokens.create_for_superuser(name, by=operator()))


def hold(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown in the console.")] = "",
) -> None:
    """Start no run on any node until `tickwork release`."""
    with migrated_site():
        from tickwork.core.cluster.hold import hold

        hold(by=operator(), reason=reason)
    typer.echo("On hold: running tasks go on, and no run starts until `tickwork release`.")


def release() -> None:
    """End a hold, so that runs start again."""
    with migrated_site():
        from tickwork.core.cluster.hold import release

        release(by=operator())
    typer.echo("Released: runs may start.")
