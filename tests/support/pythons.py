"""Other Pythons than the one that runs the tests."""

import asyncio
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import rattler

OLDEST_FOR_AGENTS = "3.9"
_FOLDERS = []  # Each is removed when the tests end.


@cache
def python_of(version):
    """The machine's own if it has that version, or else conda-forge's."""
    found = shutil.which(f"python{version}")
    if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
        return found
    _FOLDERS.append(folder := tempfile.TemporaryDirectory(prefix="tickwork-python-"))
    return str(of_conda_forge(version, Path(folder.name)))


def of_conda_forge(version, folder):
    async def install():
        machine = rattler.VirtualPackage.detect()
        wanted = [f"python={version}"]
        packages = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
        await rattler.install(packages, folder / "conda", show_progress=False)

    asyncio.run(install())
    return folder / "conda" / "bin" / "python"
