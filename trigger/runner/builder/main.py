"""Building `env` in a folder that has the bundle as `source`, and `scratch` for all else."""

from __future__ import annotations

import json
import re
import shutil
import sys
from pathlib import Path

from . import locks, requirements
from .errors import Failure
from .indexes import Indexes
from .inputs import Inputs
from .installers import Installer, Uv, choose
from .local_packages import LocalPackages
from .requirements import read_text

_LOCKS = {"uv.lock": locks.of_uv, "pylock.toml": locks.of_pylock, "poetry.lock": locks.of_poetry}


def main() -> None:
    order = json.load(sys.stdin)
    try:
        _build(Path(order["folder"]), order["file"], order["blocks"], order["uv"])
    except Failure as failure:
        print(" ".join(str(failure).split()), flush=True)  # The runner quotes the last line.
        sys.exit(1)
    except OSError as error:
        print(error, flush=True)
        sys.exit(1)


def _build(folder: Path, file: str, blocks: list[str], nodes_uv: str) -> None:
    source = folder / "source"
    source.mkdir(exist_ok=True)
    inputs = Inputs(source)
    installer = choose(folder, Indexes(inputs), nodes_uv)
    if file not in ("", "requirements.txt"):
        for path in filter(Path.exists, (source / file, source / "pyproject.toml")):
            path.write_text(read_text(path), "utf-8")
    local_packages = LocalPackages(source, inputs)
    if blocks:
        _install_projects(installer, _as_projects(blocks, folder / "scratch"))
    elif file == "requirements.txt":
        wanted = requirements.read(source / file, installer.indexes, inputs)
        installer.create("")
        installer.install(wanted)
    elif file == "pyproject.toml":
        _install_projects(installer, [source / file])
    else:
        _install_locked(installer, source / file)
    if not local_packages.follow_runs(folder / "env"):
        shutil.rmtree(source)
    shutil.rmtree(folder / "scratch")
    (folder / "inputs.json").write_text(inputs.as_json())


def _as_projects(blocks: list[str], scratch: Path) -> list[Path]:
    """A script's block has the same keys as a project's table."""
    paths = [scratch / f"script-{number}" / "pyproject.toml" for number in range(len(blocks))]
    for path, block in zip(paths, blocks):
        path.parent.mkdir()
        path.write_text(f'[project]\nname = "{path.parent.name}"\nversion = "0"\n{block}', "utf-8")
    return paths


def _install_projects(installer: Installer, pyprojects: list[Path]) -> None:
    texts = list(map(read_text, pyprojects))
    if re.search(r"^\s*\[tool\.poetry\.dependencies", texts[0], re.M):
        raise Failure("pyproject.toml is Poetry's, and poetry.lock is missing. Run `poetry lock`")
    installer.create(",".join(filter(None, map(_python_of, texts))))
    installer.install_projects(pyprojects, itself=_is_package(texts[0]))


def _install_locked(installer: Installer, lock: Path) -> None:
    if lock.name not in _LOCKS:
        raise Failure(f"{lock.name} cannot be read. Export it as pylock.toml or requirements.txt")
    pyproject = lock.with_name("pyproject.toml")
    text = read_text(pyproject) if pyproject.exists() else ""
    installer.create(_python_of(text) or _python_of(read_text(lock).partition("[[")[0]))
    if lock.name == "uv.lock" and isinstance(installer, Uv):
        installer.sync()
    else:
        if lock.name == "pylock.toml" and isinstance(installer, Uv):
            installer.install_pylock(lock)
            wanted = requirements.Requirements(is_locked=True)
        else:
            installer.indexes.add_those_of(installer.read_toml(text))
            wanted = _LOCKS[lock.name](installer, lock, text)
        if _is_package(text) and "-e ." not in wanted.editables:
            wanted.editables.append("-e .")
        installer.install(wanted)
    is_static = not re.search(r"""^\s*dynamic\s*=[^\]]*["']dependencies""", text, re.M)
    if is_static and re.search(r"^\s*\[project\]", text, re.M):
        try:
            installer.check(pyproject)
        except Failure as failure:
            raise Failure(f"{lock.name} is behind pyproject.toml. Lock again. {failure}") from None


def _python_of(toml: str) -> str:
    found = re.search(r"""^\s*requires-python\s*=\s*["']([^"']*)""", toml, re.M)
    return found[1] if found else ""


def _is_package(pyproject: str) -> bool:
    is_declined = re.search(r"^\s*package(-mode)?\s*=\s*false", pyproject, re.M)
    is_project = re.search(r"^\s*\[(project|tool\.poetry)\]", pyproject, re.M)
    return bool(is_project and "[build-system]" in pyproject and not is_declined)
