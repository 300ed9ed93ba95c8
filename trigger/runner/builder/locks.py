"""Lock files as lines of a requirements file, for an installer that cannot read them itself."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .errors import Failure
from .installers import Installer, Pip
from .requirements import Requirements, read_text

_MAIN_ONLY = re.compile(r"""\bextra\s*(==|!=)\s*["'][^"']*["']""")
_OF_SETS = re.compile(r"""["']([^"']*)["']\s+(not\s+)?in\s+(extras|dependency_groups)\b""")
_TRUE, _FALSE = 'python_version >= "0"', 'python_version < "0"'


def of_uv(installer: Installer, path: Path, pyproject: str) -> Requirements:
    """It holds a graph for all platforms, of which this follows the edges that apply here."""
    assert isinstance(installer, Pip)
    lock = _read(installer, path, "version", "1")
    packages, marker = lock.get("package", []), installer.library("packaging.markers").Marker

    def is_meant(package: dict[str, Any], edge: dict[str, Any]) -> bool:
        return all(package.get(key) == edge[key] for key in {"name", "version", "source"} & {*edge})

    def is_local(package: dict[str, Any]) -> list[str]:
        return [package["source"][kind] for kind in {"editable", "virtual"} & {*package["source"]}]

    roots = [each for each in packages if is_local(each) == ["."]]
    unread = [{"name": each["name"]} for each in roots or filter(is_local, packages)]
    needed: dict[int, set[str]] = {}  # Each package's extras.
    while unread:
        edge = unread.pop()
        if not marker(_without_extras(edge.get("marker", _TRUE))).evaluate():
            continue
        number = next(n for n, package in enumerate(packages) if is_meant(package, edge))
        extras = needed.setdefault(number, set())
        for extra in {"", *edge.get("extra", [])} - extras:
            extras.add(extra)
            optional = packages[number].get("optional-dependencies", {})
            unread += optional.get(extra, []) if extra else packages[number].get("dependencies", [])
    wanted = Requirements(is_locked=True)
    for number in sorted(needed):
        _add_of_uv(packages[number], wanted, installer, path.parent)
    return wanted


def _add_of_uv(
    package: dict[str, Any], wanted: Requirements, installer: Installer, folder: Path
) -> None:
    name, source = package["name"], package["source"]
    files = [*package.get("wheels", []), package.get("sdist", {})]
    hashes = [file["hash"] for file in files if "hash" in file]
    if "registry" in source:
        if "://" in source["registry"]:
            installer.indexes.add_locked(source["registry"])
        else:
            installer.indexes.add_links(source["registry"], folder)
        wanted.lines.append(_line(f"{name}=={package['version']}", "", hashes))
    elif "git" in source:
        url, _, commit = source["git"].partition("#")
        within = re.search(r"[?&]subdirectory=([^&]*)", url)
        url = url.partition("?")[0]
        wanted.lines.append(_from_git(name, url, commit, within[1] if within else ""))
    elif "url" in source:
        wanted.lines.append(_line(f"{name} @ {source['url']}", "", hashes))
    elif "editable" in source:
        wanted.editables.append(_editable(source["editable"]))
    elif "virtual" not in source:
        wanted.lines.append(_local(name, folder / (source.get("path") or source["directory"])))


def of_pylock(installer: Installer, path: Path, pyproject: str) -> Requirements:
    """It gives each file's address, of which pip is left to choose the one that fits."""
    lock = _read(installer, path, "lock-version", "1")
    wanted = Requirements(is_locked=True)

    def decided(found: re.Match[str]) -> str:
        is_in = found[3] != "extras" and found[1] in lock.get("default-groups", [])
        return _TRUE if is_in != bool(found[2]) else _FALSE

    for package in lock.get("packages", []):
        name, marker = package["name"], _OF_SETS.sub(decided, package.get("marker", ""))
        if vcs := package.get("vcs"):
            line = _from_git(name, vcs["url"], vcs["commit-id"], vcs.get("subdirectory", ""))
            wanted.lines.append(_line(line, marker, []))
        elif (folder := package.get("directory", {})).get("editable"):
            wanted.editables.append(_editable(folder["path"]))
        elif single := folder or package.get("archive"):
            url = single.get("url") or (path.parent / single["path"]).resolve().as_uri()
            wanted.lines.append(_line(f"{name} @ {url}", marker, _hashes([single])))
        else:
            files = [*package.get("wheels", []), *filter(None, [package.get("sdist")])]
            if "index" in package:
                installer.indexes.add_locked(package["index"])
            else:
                for file in files:
                    installer.indexes.add_links(file.get("url") or file["path"], path.parent)
            wanted.lines.append(_line(f"{name}=={package['version']}", marker, _hashes(files)))
    return wanted


def of_poetry(installer: Installer, path: Path, pyproject: str) -> Requirements:
    packages = installer.read_toml(read_text(path)).get("package", [])
    if not all("groups" in package for package in packages):
        raise Failure(
            "poetry.lock does not say which packages are for development. "
            "Lock again with Poetry 2 or later, or export a requirements.txt in its place"
        )
    listed = (
        installer.read_toml(pyproject).get("tool", {}).get("poetry", {}).get("dependencies", {})
    )
    locked = {"python", *(_normal(package["name"]) for package in packages)}
    for name in (name for name in listed if _normal(name) not in locked):
        raise Failure(f"poetry.lock lacks {name}, which pyproject.toml lists. Run `poetry lock`")
    wanted = Requirements(is_locked=True)
    for package in (each for each in packages if "main" in each["groups"]):
        markers = package.get("markers", "")
        marker = _without_extras(markers.get("main", "") if isinstance(markers, dict) else markers)
        name, source = package["name"], package.get("source", {})
        hashes = [file["hash"] for file in package.get("files", [])]
        if (kind := source.get("type")) == "git":
            commit, within = source["resolved_reference"], source.get("subdirectory", "")
            line = _from_git(name, source["url"], commit, within)
        elif kind in ("directory", "file"):
            line = _local(name, path.parent / source["url"])
        elif kind == "url":
            line = f"{name} @ {source['url']}"
        else:
            line = f"{name}=={package['version']}"
            if source:
                installer.indexes.add_locked(source["url"])
        wanted.lines.append(_line(line, marker, hashes))
    return wanted


def _read(installer: Installer, path: Path, key: str, major: str) -> dict[str, Any]:
    lock = installer.read_toml(read_text(path))
    if (version := str(lock.get(key))).partition(".")[0] != major:
        raise Failure(f"{path.name} has the format {version}, which needs uv on this node")
    return lock


def _without_extras(marker: str) -> str:
    return _MAIN_ONLY.sub(lambda found: _FALSE if found[1] == "==" else _TRUE, marker)


def _hashes(files: Iterable[dict[str, Any]]) -> list[str]:
    return [f"sha256:{f['hashes']['sha256']}" for f in files if "sha256" in f.get("hashes", {})]


def _line(requirement: str, marker: str, hashes: list[str]) -> str:
    words = [requirement, *([";", marker] if marker else []), *(f"--hash={h}" for h in hashes)]
    return " ".join(words)


def _from_git(name: str, url: str, commit: str, within: str) -> str:
    url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", url)
    return f"{name} @ git+{url}@{commit}" + (within and f"#subdirectory={within}")


def _editable(path: str) -> str:
    return "-e ." if path in (".", "./", "") else f"-e ./{path}"


def _local(name: str, path: Path) -> str:
    return f"{name} @ {path.resolve().as_uri()}"


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
