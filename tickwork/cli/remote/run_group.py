"""`tickwork runs`."""

import typer

from tickwork.cli.remote import run_actions, run_details, runs
from tickwork.cli.remote.groups import listing

app = typer.Typer(help="List runs, newest first, show one, or stop and rerun many.")
listing(app)(runs.runs)
app.command()(run_details.show)
app.command()(run_actions.stop)
app.command()(run_actions.rerun)
