"""The JSON Schema and the typed keywords."""

import ast
import json
import runpy
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from tests.tickwork.definitions.support import EXAMPLES, ROOT, write
from tickwork.cli.remote.definitions import SCHEMA
from tickwork.spec import yaml_text

VALIDATOR = Draft202012Validator(json.loads(SCHEMA.read_text()))


def test_they_are_current():
    generated = runpy.run_path(str(ROOT / "scripts/generate_definitions.py"))["generated"]()

    for path, text in generated.items():
        assert path.read_text() == text, "Run: python scripts/generate_definitions.py"


def test_the_schema_accepts_the_examples_and_their_export(cli):
    Draft202012Validator.check_schema(json.loads(cli("export", "--schema")))
    cli("apply", EXAMPLES / "tasks.yaml", EXAMPLES / "flows.py")
    short_forms = "tasks: [{name: 1, script: a, args: -v, params: {n: 1}, at: 2030-01-01 09:00}]"

    for text in ((EXAMPLES / "tasks.yaml").read_text(), cli("export"), short_forms):
        VALIDATOR.validate(yaml_text.read(text).data)


@pytest.mark.parametrize(
    "task", [{"comand": "x"}, {"overlap": "never"}, {"retries": -1}, {"steps": [{"after": []}]}]
)
def test_the_schema_refuses_mistakes(task):
    assert not VALIDATOR.is_valid({"tasks": [{"name": "job", **task}]})


def test_a_type_checker_accepts_the_example_and_finds_a_mistake(monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    write("f.py", (EXAMPLES / "flows.py").read_text() + 'flow.step("x", retries="2")\n')
    write("mypy.ini", "[mypy]\nstrict = True\n[mypy-tickwork.client.*]\nfollow_imports = skip\n")

    said = subprocess.run([sys.executable, "-m", "mypy", "f.py"], capture_output=True, text=True)

    [error] = [line for line in said.stdout.splitlines() if ": error:" in line]
    assert 'Argument "retries"' in error


def test_the_whole_sdk_is_python_3_8():
    for path in (ROOT / "tickwork/sdk").glob("*.py"):
        assert ast.parse(path.read_text(), feature_version=(3, 8))
