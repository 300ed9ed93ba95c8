"""`tickwork secrets`."""

from pathlib import Path
from typing import Annotated

import typer

from tickwork.cli.completion import from_server
from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.django_site import migrated_site
from tickwork.cli.names import find
from tickwork.cli.questions import YesOption, confirm
from tickwork.cli.remote import secret_input
from tickwork.cli.remote.groups import listing
from tickwork.cli.results import show_change, show_list
from tickwork.client import Secret
from tickwork.common import secret_text
from tickwork.common.command_lines import command_line

app = typer.Typer(help="List, set and delete secrets, or rotate their key.")

SecretArgument = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="A secret's name, which is that of its variable.",
        autocompletion=from_server(lambda client: (each.name for each in client.secrets())),
    ),
]


@listing(app)
def list_secrets(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the secrets. Their values cannot be read back."""
    client = connect(project)
    secrets = sorted(client.secrets(), key=lambda secret: secret.name)
    add = command_line("secrets", "set", "NAME", project=client.project)
    none = f"There is no secret. Add one with `{add}`."
    show_list(secrets, as_json, ["SECRET", "MASKED", "SET (UTC)", "BY"], _row, none)


@app.command("set", context_settings=secret_input.SETTINGS)
def set_secret(
    ctx: typer.Context,
    name: SecretArgument,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", readable=False, help="Holds the value.")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Keep CRLF, and the line break after a single line.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Create a secret or replace its value, from a hidden prompt, a file or standard input."""
    secret_input.refuse_arguments(ctx, name, "value", "--file")
    client = connect(project)
    text = secret_input.read(file, "value", "--file")
    secret = client.put_secret(name, text if exact else secret_text.as_meant(text))
    show_change(secret, as_json, f"Set the secret {name} of {client.project}.")


@app.command()
def delete(
    name: SecretArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Delete a secret, unless a task names it."""
    client = connect(project)
    secret = find("secret", name, {each.name: each for each in client.secrets()})
    confirm(f"Delete the secret {name} of {client.project}? Its value cannot be had again.", yes)
    client.delete_secret(name)
    show_change(secret, as_json, f"Deleted the secret {name}.")


def _row(secret: Secret) -> list[object]:
    masked = "yes" if secret.masked else "no"
    return [secret.name, masked, secret.updated_at, secret.updated_by]


@app.command()
def rotate() -> None:
    """Encrypt every secret again under TICKWORK_SECRET_KEY, or under a new generated key.

    This one works on the database, with the settings of the installation.
    """
    with migrated_site():
        from settings import environment
        from tickwork.core.maintenance import rotation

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
