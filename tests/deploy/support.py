"""The `check_` files need more programs or time than CI has, so pytest runs them only by name."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def program(name):
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    assert found, f"{name} is not on the PATH: see docs/operate/deployment.md"
    return found


def adapted(path, changes):
    """A shipped file's text, with only the paths and ports that a test cannot use changed."""
    text = path.read_text()
    for old, new in changes.items():
        assert old in text, f"{path} no longer has {old!r}"
        text = text.replace(old, str(new))
    return text
