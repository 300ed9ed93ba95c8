"""`tickwork reset-link`, for a user who has lost their password."""

from typing import Annotated

import typer

from tickwork.cli.django_site import migrated_site


def reset_link(
    user: Annotated[str, typer.Argument(metavar="USER", help="The name that they sign in with.")],
) -> None:
    """Print a one-time link that sets a user's password, and changes no role."""
    with migrated_site():
        from settings.environment import console_url
        from tickwork.core.accounts import users
        from tickwork.core.db.clock import database_now

        secret = users.create_reset_link(user, now=database_now())
        typer.echo(f"{console_url()}/{users.RESET_LINK_PATH}/{secret}")
