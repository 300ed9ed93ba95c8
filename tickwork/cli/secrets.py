"""`tickwork secrets`."""

import typer

from tickwork.cli.django_site import migrated_site


def rotate() -> None:
    """Encrypt every secret again under TICKWORK_SECRET_KEY, or under a new generated key."""
    with migrated_site():
        from settings import environment
        from tickwork.core.defining import rotation

        total, changed = rotation.rotate()
        typer.echo(f"Every secret is under the current key: {changed:,} of {total:,} were changed.")
        if environment.has_generated_key():
            typer.echo(
                f"The key is new. The old one is kept in {environment.replaced_keys_file()}: "
                "delete that file once no backup needs it, and restart Tickwork."
            )
        elif changed:
            typer.echo(
                "The old key can go once every node runs with this TICKWORK_SECRET_KEY "
                "and this command, run again, changes nothing."
            )
        else:
            typer.echo(
                "If every node runs with this TICKWORK_SECRET_KEY, no secret needs "
                "TICKWORK_SECRET_KEY_FALLBACKS. Keep old keys for as long as their backups."
            )
