"""Commands that work on the database, with or without a running server."""

from typing import Annotated

import typer

from tickwork.cli.django_site import django_site, migrated_site, operator


def migrate() -> None:
    """Create or upgrade the tables."""
    with django_site():
        from tickwork.core.maintenance import schema

        schema.migrate()
    typer.echo("The database is up to date.")


def admin_link() -> None:
    """Print a one-time link that makes a superuser."""
    with migrated_site():
        from tickwork.core.accounts import access

        typer.echo(access.create_admin_link())


def hold(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown in the console.")] = "",
) -> None:
    """Start no run on any node until `tickwork release`."""
    with migrated_site():
        from tickwork.core.planning.hold import hold

        hold(by=operator(), reason=reason)
    typer.echo("On hold: running tasks go on, and no run starts until `tickwork release`.")


def release() -> None:
    """End a hold, so that runs start again."""
    with migrated_site():
        from tickwork.core.planning.hold import release

        release(by=operator())
    typer.echo("Released: runs may start.")
