"""uv, and `venv` with pip for a node that lacks it."""

from __future__ import annotations

import importlib
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections import deque
from pathlib import Path
from typing import Any

from . import summaries
from .errors import Failure
from .indexes import Indexes
from .requirements import Requirements, read_text

_LINES_KEPT = 2000
# `Indexes` has taken over the first. The others would install elsewhere.
_UNSET = re.compile(
    r"UV_(DEFAULT_INDEX|INDEX|(EXTRA_)?INDEX_URL|FIND_LINKS|INSECURE_HOST)"
    r"|UV_(SYSTEM_PYTHON|PYTHON|LOCKED)|PIP_(TARGET|PREFIX|ROOT)|PYTHONPATH"
)


class Installer(ABC):
    def __init__(self, folder: Path, indexes: Indexes) -> None:
        self.indexes = indexes
        self._folder = folder
        self._env = folder / "env"
        self._python = str(self._env / "bin" / "python")
        self._scratch = folder / "scratch"
        self._workdir = folder / "source"

    @abstractmethod
    def create(self, requires_python: str) -> None: ...

    @abstractmethod
    def install_projects(self, pyprojects: list[Path], *, itself: bool) -> None:
        """Their dependencies, and perhaps the bundle's own package."""

    @abstractmethod
    def check(self, pyproject: Path) -> None:
        """Fail unless its dependencies are installed."""

    @abstractmethod
    def _install(self, arguments: list[str], switches: set[str]) -> None: ...

    @abstractmethod
    def _toml_module(self) -> Any: ...

    @abstractmethod
    def _variables(self) -> dict[str, str]: ...

    def install(self, wanted: Requirements) -> None:
        """Where there are hashes, pip takes nothing without one in the same call."""
        lines, rest = wanted.lines, wanted.editables
        if wanted.is_locked:
            rest = rest + [line for line in lines if "--hash" not in line]
            lines = [line for line in lines if "--hash" in line]
        elif not any("--hash" in line for line in lines):
            lines, rest = lines + rest, []
        if lines:
            arguments = ["-r", self._write("requirements.txt", lines)]
            if wanted.constraints:
                arguments += ["-c", self._write("constraints.txt", wanted.constraints)]
            self._install(arguments + ["--no-deps"] * wanted.is_locked, wanted.switches)
        if rest:
            self._install(["--no-deps", "-r", self._write("others.txt", rest)], set())

    def read_toml(self, text: str) -> dict[str, Any]:
        has_own = importlib.util.find_spec("tomllib")
        module = importlib.import_module("tomllib") if has_own else self._toml_module()
        try:
            return dict(module.loads(text))
        except ValueError as error:
            raise Failure(f"its requirements are not valid TOML: {error}") from None

    def _write(self, name: str, lines: list[str]) -> str:
        (self._scratch / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return str(self._scratch / name)

    def _run(self, *command: str, is_quiet: bool = False) -> None:
        env = {name: text for name, text in os.environ.items() if not _UNSET.fullmatch(name)}
        env.update(self._variables(), TMPDIR=str(self._scratch), GIT_TERMINAL_PROMPT="0")
        env.update(self.indexes.logins.variables())
        output: deque[str] = deque(maxlen=_LINES_KEPT)
        with subprocess.Popen(
            command,
            cwd=self._workdir,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                output.append(line)
                if not is_quiet:
                    print(line, end="", flush=True)
        if process.returncode:
            print("".join(output) if is_quiet else "")
            summary = summaries.of("".join(output)) or f"{command[0]} has failed"
            # uv takes an index that refuses a login for one that lacks the package.
            if "NETRC" in env and "not found in the package registry" in summary:
                summary += " Check the index's password too"
            raise Failure(summary.rstrip("."))


class Uv(Installer):
    def __init__(self, folder: Path, indexes: Indexes, program: str) -> None:
        super().__init__(folder, indexes)
        self._program = program
        indexes.logins.may_stay_in_urls = True

    def create(self, requires_python: str) -> None:
        """With a range, uv takes the first Python that fits, and downloads one if none does."""
        python, name = requires_python or sys.executable, Path(sys.executable).name
        if requires_python and "." in name and shutil.which(name) == sys.executable:
            python += ",=={}.{}.*".format(*sys.version_info)  # The task has named this version.
        self._run(self._program, "venv", "-q", "--no-project", "--python", python, str(self._env))

    def install_projects(self, pyprojects: list[Path], *, itself: bool) -> None:
        self._workdir = pyprojects[0].parent  # There uv finds the project's own settings.
        if re.search(r"^\s*(default\s*=\s*true|index-url)", read_text(pyprojects[0]), re.M):
            self.indexes.main = ""
        self.indexes.add_links_named_in(read_text(pyprojects[0]))
        files = [word for path in pyprojects for word in ("-r", str(path))]
        self._install(files + ["-e", "."] * itself, set())

    def install_pylock(self, lock: Path) -> None:
        self._install(["-r", str(lock)], set())

    def sync(self) -> None:
        """Not `--locked`, which fails wherever a node has another mirror than the lock's author."""
        self._run(self._program, "sync", "--frozen", "--no-dev", "--python", self._python)

    def check(self, pyproject: Path) -> None:
        only_looking = ["--dry-run", "--no-index", "--no-deps", "--no-sources"]
        command = self._program, "pip", "install", "--python", self._python, *only_looking
        self._run(*command, "-r", str(pyproject), is_quiet=True)

    def _install(self, arguments: list[str], switches: set[str]) -> None:
        own = ["--no-index"] * self.indexes.is_off + sorted(switches & {"--require-hashes"})
        own += ["--prerelease=allow"] * ("--pre" in switches)
        self._run(self._program, "pip", "install", "--python", self._python, *own, *arguments)

    def _toml_module(self) -> Any:
        folder = str(self._scratch / "tomli")
        if folder not in sys.path:
            self._install(["--target", folder, "tomli"], set())
            sys.path.append(folder)
        return importlib.import_module("tomli")

    def _variables(self) -> dict[str, str]:
        indexes = self.indexes
        found = {
            "UV_DEFAULT_INDEX": "".join(indexes.without_logins([indexes.main])),
            "UV_INDEX": " ".join(indexes.without_logins(indexes.extra)),
            "UV_FIND_LINKS": ",".join(indexes.without_logins(indexes.links)),
            "UV_INSECURE_HOST": " ".join(indexes.trusted),
            "SSL_CERT_FILE": indexes.certificates,
            # As with pip, a version that the first index lacks is found in the next.
            "UV_INDEX_STRATEGY": os.environ.get("UV_INDEX_STRATEGY", "unsafe-first-match"),
            "UV_CACHE_DIR": str(self._scratch / "cache"),
            "UV_PROJECT_ENVIRONMENT": str(self._env),
            "UV_PYTHON_INSTALL_DIR": str(self._folder / "python"),
            "UV_PYTHON_PREFERENCE": "system",
            "UV_COMPILE_BYTECODE": "1",  # No run can write it later.
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        return {name: text for name, text in found.items() if text}


class Pip(Installer):
    def create(self, requires_python: str) -> None:
        print("This node has no uv, so venv and pip are used.", flush=True)
        if not all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
            package = "python{}.{}-venv".format(*sys.version_info)
            raise Failure(
                f"this node has no uv, and {sys.executable} has no ensurepip. "
                f"Install uv, or on Debian and Ubuntu the package {package}"
            )
        self._run(sys.executable, "-m", "venv", str(self._env))
        version = platform.python_version()
        if version not in self.library("packaging.specifiers").SpecifierSet(requires_python):
            raise Failure(
                f"it requires Python {requires_python}, and {sys.executable} is {version}. "
                "Put another on the task's PATH, or install uv, which fetches one"
            )

    def library(self, name: str) -> Any:
        """One of those that pip carries. They are not public, but have long stayed in place."""
        sys.path += [
            str(p) for p in self._env.glob("lib/*/site-packages") if str(p) not in sys.path
        ]
        try:
            return importlib.import_module(f"pip._vendor.{name}")
        except ImportError:
            raise Failure("this node's pip is too old for these requirements. Install uv") from None

    def install_projects(self, pyprojects: list[Path], *, itself: bool) -> None:
        wanted = Requirements(editables=["-e ."] * itself)
        for project in (self.read_toml(read_text(path)) for path in pyprojects):
            uv = project.get("tool", {}).get("uv", {})
            for key in {"sources", "override-dependencies"} & uv.keys():
                raise Failure(f"pip cannot follow tool.uv.{key}. Add uv.lock, or install uv")
            self.indexes.add_those_of(project)
            wanted.lines += project.get("project", {}).get("dependencies", [])
            wanted.constraints += uv.get("constraint-dependencies", [])
            if "dependencies" in project.get("project", {}).get("dynamic", []):
                wanted.editables = ["-e ."]
        wanted.lines = list(map(self.indexes.logins.take, wanted.lines))
        self.install(wanted)

    def check(self, pyproject: Path) -> None:
        listed = self.read_toml(read_text(pyproject))["project"].get("dependencies", [])
        if lines := [line for line in listed if "@" not in line]:
            self.indexes.links = []
            file = self._write("dependencies.txt", lines)
            command = self._python, "-m", "pip", "install", "--no-index", "--no-deps"
            self._run(*command, "-r", file, is_quiet=True)

    def _install(self, arguments: list[str], switches: set[str]) -> None:
        own = sorted(switches | ({"--no-index"} if self.indexes.is_off else set()))
        self._run(self._python, "-m", "pip", "install", *own, *arguments)

    def _toml_module(self) -> Any:
        return self.library("tomli")

    def _variables(self) -> dict[str, str]:
        indexes = self.indexes

        def listed(urls: list[str]) -> str:
            """uv lets a name come first. Empty text would not override pip's own files."""
            return " ".join(re.sub(r"^[\w-]+=", "", u) for u in indexes.without_logins(urls)) or " "

        found = {
            "PIP_INDEX_URL": listed([indexes.main]).strip(),
            "PIP_EXTRA_INDEX_URL": listed(indexes.extra),
            "PIP_FIND_LINKS": listed(indexes.links),
            "PIP_TRUSTED_HOST": " ".join(indexes.trusted),
            "PIP_CERT": indexes.certificates,
            "PIP_USER": "0",
            "PIP_USE_PEP517": "1",  # Or an older pip would record no editable package.
            "PIP_NO_INPUT": "1",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_PROGRESS_BAR": "off",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }
        return {name: text for name, text in found.items() if text}


def choose(folder: Path, indexes: Indexes, nodes_uv: str) -> Installer:
    """The node's own uv may be where the task's user cannot reach it."""
    program = shutil.which("uv") or (nodes_uv and shutil.which(nodes_uv))
    return Uv(folder, indexes, program) if program else Pip(folder, indexes)
