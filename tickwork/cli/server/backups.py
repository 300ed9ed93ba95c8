"""`tickwork backup` and `tickwork restore`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from tickwork.cli.django_site import django_site, migrated_site, operator
from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.progress import progress_bar
from tickwork.client import local
from tickwork.common import data_folder
from tickwork.common.words import count_of, moment

LARGEST_KEY_FILE = 1024**2

KeyFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--key-file",
        metavar="FILE",
        help="Holds the old installation's secret key, or several, one a line. Repeatable.",
    ),
]


def backup(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An older backup of this name is replaced.")
    ],
    lose_files: Annotated[
        bool, typer.Option("--lose-files", help="Go on without what the bucket has lost.")
    ] = False,
) -> None:
    """Write one consistent copy of the database, while Tickwork runs."""
    if str(file) == "-":
        raise BadInput("FILE: Name a file. On standard output, half a backup would look whole.")
    clean_up_when_terminated()
    with migrated_site():
        from settings import environment
        from tickwork.core.maintenance.backup import taking

        with progress_bar("Backing up", in_bytes=False) as report:
            taken = taking.take(file, report, may_lose_files=lose_files)
        key = "TICKWORK_SECRET_KEY"
        if environment.has_generated_key():
            key = str(environment.home() / "secret_key")
    typer.echo(f"Wrote {count_of(taken.rows, 'row')} to {file}.")
    if taken.encrypted:
        values = count_of(taken.encrypted, "encrypted value")
        typer.echo(f"The key to its {values} is not in it. Keep a copy of {key}, elsewhere.")
    _warn_of_unreadable(taken.unreadable)
    if taken.lost_files:
        lost = count_of(taken.lost_files, "file")
        typer.echo(f"Warning: it lacks {lost} that the bucket has lost.", err=True)
    if not taken.is_audited:
        typer.echo("Warning: the database refused this backup's entry in the audit log.", err=True)


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Written by `tickwork backup`.")],
    key_files: KeyFiles = None,
    lose_secrets: Annotated[
        bool, typer.Option("--lose-secrets", help="Go on without the key to what is encrypted.")
    ] = False,
) -> None:
    """Fill an empty database from a backup, and leave it on hold."""
    old_keys = keys_in(key_files)
    if local.running(data_folder.path()):
        raise Failure(f"`tickwork up` is using {data_folder.path()}. Stop it first.")
    clean_up_when_terminated()
    with django_site(), progress_bar("Restoring") as report:
        from tickwork.core.maintenance.backup import restoring

        restored = restoring.restore(
            file,
            by=operator(),
            old_keys=old_keys,
            may_lose_secrets=lose_secrets,
            on_progress=report,
        )
    typer.echo(
        f"Restored {count_of(restored.rows, 'row')} as of {moment(restored.taken_at)}. "
        f"{count_of(restored.crashed, 'open attempt')} ended as crashed.\n"
        "On hold: what ran after that time is unknown here, and may run again. Make sure that the "
        "old installation has stopped, start this one, review its queue, then: tickwork release"
    )
    _warn_of_unreadable(restored.unreadable)


def keys_in(paths: list[Path] | None) -> list[str]:
    return [key for path in paths or [] for key in _keys_in(path)]


def _keys_in(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_KEY_FILE + 1)
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise BadInput(f"--key-file: Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"--key-file: {path} is not UTF-8 text.") from None
    if len(data) > LARGEST_KEY_FILE or not text.strip():
        raise BadInput(f"--key-file: {path} must hold keys, one a line, in up to 1 MiB.")
    return [line.strip() for line in text.splitlines() if line.strip()]


def _warn_of_unreadable(count: int) -> None:
    if count:
        typer.echo(
            f"Warning: no key here decrypts {count_of(count, 'value')} (secrets, alert channels, "
            "ping URLs, two-step sign-ins). Set those again, or add their key to "
            "TICKWORK_SECRET_KEY_FALLBACKS.",
            err=True,
        )


def clean_up_when_terminated() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
