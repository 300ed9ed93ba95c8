"""A copy of the source as a later release would be, whose runner speaks another protocol."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("settings", "tickwork", "trigger", "monitor", "webui")


def make_next_release(folder):
    """Return the settings that make a role run the copy."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)
    with (folder / "trigger/runner/protocol.py").open("a") as protocol:
        protocol.write("VERSION += 1\n")
    return {"PYTHONPATH": str(folder)}
