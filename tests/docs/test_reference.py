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


def test_every_variable_that_the_settings_read_is_listed():
    texts = [path.read_text() for path in (ROOT / "settings").glob("*.py")]
    read = {name for text in texts for name in re.findall(r'"TICKWORK_(\w*[A-Z])"', text)}
    listed = {name for rows in VARIABLES.values() for name, _, _ in rows}

    assert "DATABASE_URL" in read
    assert read - listed == set(), "Add it to settings/variables.py"
