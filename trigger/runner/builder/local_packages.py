"""The packages that were installed from the bundle itself, none of which may ever be stale.

An editable one is made to import from each run's own copy, so a change to its code needs no build.
Any other ties the environment to the content of its folder.
"""

from __future__ import annotations

import json
import os
import py_compile
import re
from importlib.metadata import Distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .inputs import Inputs
from .requirements import read_text

_RUNS_COPY = "__import__('os').environ.get('TICKWORK_BUNDLE', '/nonexistent')"
_DESCRIPTIONS = ("pyproject.toml", "setup.py", "setup.cfg", "hatch.toml")
_LEFT_BY_ANY_BUILD = re.compile(r".*\.egg-info|__pycache__|build|\.pdm-build")
_POINTER = re.compile(r"[^/]*\.pth|__editable__\w*_finder\.py")
_HARMLESS = re.compile(r"[^/]*\.dist-info/.*|__pycache__/.*")


class LocalPackages:
    def __init__(self, source: Path, inputs: Inputs) -> None:
        self._source = source
        self._inputs = inputs
        self._before = _files_in(source)

    def follow_runs(self, env: Path) -> bool:
        """Return whether the environment still needs the copy that it was built from."""
        made = {path for path, _ in _files_in(self._source).items() - self._before.items()}
        needs_source = False
        for site in env.glob("lib/*/site-packages"):
            if any(site.glob("*.egg-link")):  # As an old pip leaves them, with no record.
                self._inputs.add_file(self._source)
                needs_source = True
            for record in site.glob("*.dist-info/direct_url.json"):
                origin = json.loads(record.read_bytes())
                url = urlsplit(origin["url"])
                if url.scheme != "file" or not self._inputs.has(folder := Path(unquote(url.path))):
                    continue
                package = Distribution.at(record.parent)
                is_editable = origin.get("dir_info", {}).get("editable", False)
                is_as_uploaded = not any(folder in path.parents for path in made)
                if is_editable and is_as_uploaded and _only_points(package):
                    self._redirect(package, site, folder)
                else:
                    self._inputs.add_file(folder)
                    needs_source |= is_editable
        return needs_source

    def _redirect(self, package: Distribution, site: Path, folder: Path) -> None:
        source = str(self._source)
        for file in (site / f for f in package.files or () if _POINTER.fullmatch(str(f))):
            text = file.read_text("utf-8")
            if file.suffix == ".pth":
                file.write_text(re.sub(rf"(?m)^{re.escape(source)}(.*)", _as_import, text), "utf-8")
            else:  # It lists the packages by name, so a new one takes a build.
                file.write_text(text.replace(f"'{source}", f"{_RUNS_COPY} + '"), "utf-8")
                py_compile.compile(str(file))
                self._inputs.add_modules(folder)
        self._add_description(folder)

    def _add_description(self, folder: Path) -> None:
        """The files that say what the package needs, and those that these may read."""
        descriptions = [folder / name for name in _DESCRIPTIONS]
        text = "".join(map(read_text, filter(Path.is_file, descriptions)))
        words = set(re.findall(r"[\w.-]+", text))
        for path in (path for path in self._before if folder in path.parents):
            is_named = path.name in words and not re.match(r"README|LICEN[CS]E|.*\.py$", path.name)
            if is_named or re.search(r"require.*\.(txt|in)$", str(path.relative_to(folder))):
                descriptions.append(path)
        for path in descriptions:
            self._inputs.add_file(path)


def _as_import(line: re.Match[str]) -> str:
    return f"import sys; sys.path.append({_RUNS_COPY} + {line[1]!r})"


def _only_points(package: Distribution) -> bool:
    """Whether the environment has nothing of it but the way to its folder, and its commands."""
    commands = {point.name for point in package.entry_points}
    return all(
        _POINTER.fullmatch(str(file))
        or _HARMLESS.fullmatch(str(file))
        or (file.parent.name == "bin" and file.name in commands)
        for file in package.files or ()
    )


def _files_in(source: Path) -> dict[Path, int]:
    found = {}
    for parent, folders, files in os.walk(source):
        folders[:] = [name for name in folders if not _LEFT_BY_ANY_BUILD.fullmatch(name)]
        found.update({path: path.lstat().st_mtime_ns for path in map(Path(parent).joinpath, files)})
    return found
