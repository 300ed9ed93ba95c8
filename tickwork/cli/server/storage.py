"""`tickwork storage`."""

import typer

from tickwork.cli.django_site import migrated_site
from tickwork.cli.errors import Failure
from tickwork.cli.progress import progress_bar
from tickwork.common.words import count_of

app = typer.Typer(help="Keep scripts, bundles and artifacts in a bucket.")


@app.command()
def move() -> None:
    """Move content from the database to TICKWORK_STORAGE_URL. If interrupted, run it again."""
    with migrated_site(), progress_bar("Moving") as report:
        from tickwork.core.store import moving
        from tickwork.spec.values import format_size

        moved = moving.move_all(report)
    typer.echo(f"Moved {count_of(moved.files, 'file')} ({format_size(moved.size)}) to the bucket.")
    if moved.failures:
        left = count_of(len(moved.failures), "file")
        raise Failure(f"Left {left} in the database. {moved.failures[0]}")
