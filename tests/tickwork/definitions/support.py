from pathlib import Path
from textwrap import dedent

import pytest

from tickwork.definitions import files
from tickwork.definitions.faults import Faults
from tickwork.spec import yaml_text

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "definitions"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(text).removeprefix("\n"), encoding="utf-8")
    return name


def file_with(name, *tasks, **sections):
    """A task is its fields, or only a name."""
    listed = [{"name": t, "command": "true"} if isinstance(t, str) else t for t in tasks]
    return write(name, yaml_text.write({"tasks": listed, **sections}))


def read_file(name, source=None):
    return files.read_all([name], source)[0]


def faults_of(name):
    with pytest.raises(Faults) as refusal:
        read_file(name)
    return str(refusal.value)
