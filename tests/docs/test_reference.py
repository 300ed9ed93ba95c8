"""The reference's tables, which scripts/generate_reference.py makes from the code."""

import re
import runpy
from pathlib import Path

import pytest
import typer

from settings.variables import VARIABLES

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "scripts/generate_reference.py"))


def test_the_tables_are_current_and_everything_in_them_is_described(script):
    for path, text in script["generated"]().items():
        assert path.read_text() == text, "Run: python scripts/generate_reference.py"


def test_a_flag_without_help_is_refused(script):
    app = typer.Typer(add_completion=False)

    @app.command()
    def greet(loud: bool = False):
        """Say hello."""

    with pytest.raises(ValueError, match="tickwork greet --loud has no description"):
        list(script["_command_rows"]("greet", typer.main.get_command(app)))


def found_in(folders, pattern):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    return {name for path in paths for name in re.findall(pattern, path.read_text())}


def test_every_variable_that_is_read_is_listed():
    read = found_in(["settings"], r'"TICKWORK_(\w*[A-Z])"')
    read |= found_in(["tickwork", "trigger", "monitor", "webui"], r'environ\.get\("TICKWORK_(\w+)"')
    read |= found_in(["tickwork/common", "trigger/agent"], r'"TICKWORK_(\w*[A-Z])"')
    read -= found_in(["tickwork/sdk"], r"TICKWORK_(\w+)")  # A task is given these.

    listed = {name for rows in VARIABLES.values() for name, _, _ in rows}
    assert read == listed, "Bring settings/variables.py up to date"
