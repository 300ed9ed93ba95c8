"""The two kinds of build, an environment and a `setup`: what each executes, and is kept under."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tickwork.common import placeholders
from trigger.runner.bundles.cache import Record
from trigger.runner.bundles.needs import Needs
from trigger.runner.bundles.packed import Packed
from trigger.runner.protocol import Start

BUNDLE_VARIABLE = "TICKWORK_BUNDLE"
LEAST_MEMORY = 1024**3  # An installer needs more than most tasks do.
INPUTS_FILE = "inputs.json"

_LONGEST_INPUTS = 1024 * 1024
_BUILDER = """import sys
if sys.version_info < (3, 8):
    sys.exit("that takes Python 3.8 or later, and " + sys.executable + " is older")
sys.path.insert(0, {folder!r})
from builder.main import main
main()"""


class Variables(NamedTuple):
    """What a build gets. Its result serves other runs, so nothing here tells of this one."""

    env: dict[str, str]
    written: dict[str, str]
    values: dict[str, str]  # Both, filled in as if every run had the same folders.

    @classmethod
    def of(cls, start: Start, environment: Callable[[dict[str, str]], dict[str, str]]) -> Variables:
        env = {name: text for name, text in start.env.items() if not name.startswith("TICKWORK_")}
        given = start.written_env or {}
        written: dict[str, str] = {}
        for name in placeholders.env_order(given):
            used = set(map(placeholders.name_in_env, placeholders.tokens(given[name])))
            others = used - {name, BUNDLE_VARIABLE, *written}
            if not any(each in given or each.startswith("TICKWORK_") for each in others):
                written[name] = given[name]
        values = environment({"HOME": "~", **env})
        values = {name: text for name, text in values.items() if not name.startswith("TICKWORK_")}
        filler = placeholders.Filler(values | {BUNDLE_VARIABLE: "/nonexistent"})
        values |= filler.fill_env(written)
        # The last item is the runner's copy of the SDK, whose place changes.
        sdk = environment({})["PYTHONPATH"]
        return cls(env, written, {name: text.replace(sdk, "") for name, text in values.items()})

    def of_installers(self) -> dict[str, str]:
        return {n: text for n, text in self.values.items() if n.startswith(("PIP_", "UV_"))}

    def program(self, name: str) -> str | None:
        """Where the PATH has it."""
        folders = self.values["PATH"].split(":")
        paths = (Path(folder, name) for folder in folders if folder.startswith("/"))
        return next((str(path) for path in paths if os.access(path, os.X_OK)), None)


def identity_of(program: str) -> tuple[str, int, int]:
    """It changes when the program is upgraded."""
    path = Path(program).resolve()
    return str(path), (status := path.stat()).st_size, status.st_mtime_ns


def programs_of_setup(command: str, variables: Variables) -> list[tuple[str, int, int]]:
    words = sorted(set(re.findall(r"(?<![\w/.+-])\w[\w.+-]{0,60}", command)))
    return [identity_of(path) for path in map(variables.program, words) if path]


def python_for(name: str, variables: Variables) -> str:
    """An agent's own Python may be the only one on its machine."""
    own = str(Path(sys.executable).resolve())
    is_own = name in ("python3", f"python3.{sys.version_info.minor}")
    return variables.program(name) or (own if is_own else name)


def files_of(needs: Needs) -> list[str]:
    """What is known to decide on an environment before it is built."""
    if needs.file in ("", "requirements.txt"):
        return [needs.file] if needs.file else []
    return [needs.file, "pyproject.toml", "uv.toml"]


def read_inputs(folder: Path) -> Record:
    """What else the builder found to decide on it. A package's own code may have written this."""
    descriptor = os.open(folder / INPUTS_FILE, os.O_RDONLY | os.O_NOFOLLOW)
    with os.fdopen(descriptor, "rb") as file:
        found = json.loads(file.read(_LONGEST_INPUTS))
    return {kind: list(map(str, found[kind])) for kind in ("files", "modules", "variables")}


def state_of(inputs: Record, packed: Packed | None, variables: Variables) -> list[object]:
    """What those inputs are for this run."""
    values = [variables.values.get(name) for name in inputs["variables"]]
    if not (packed and inputs["files"]):
        return [values]
    return [values, packed.digest_of(inputs["files"]), *map(packed.modules_in, inputs["modules"])]


def with_bundle(start: Start, copy: str) -> Start:
    """Before its placeholders are filled in."""
    workdir = start.workdir
    if workdir and not workdir.startswith(("/", "~", "${")):
        workdir = f"${{{BUNDLE_VARIABLE}}}/{workdir}"
    return replace(start, env=start.env | {BUNDLE_VARIABLE: copy}, workdir=workdir)


def environment_order(
    start: Start, variables: Variables, needs: Needs, python: str, folder: Path
) -> Start:
    assert start.cache
    order = {"folder": str(folder), "uv": start.cache.uv, **needs._asdict()}
    own = _order(start, variables, folder, bundle=folder / "source")
    for names in (own.env, own.written_env or {}):
        for name in ("PYTHONPATH", "PYTHONHOME"):
            names.pop(name, None)
    code = _BUILDER.format(folder=str(folder / "scratch"))
    return replace(own, shell=python, command=code, stdin=json.dumps(order))


def setup_order(
    start: Start, variables: Variables, folder: Path, environment: Path | None
) -> Start:
    own = _order(start, variables, folder, bundle=folder)
    if environment:
        written = {"PATH": "${PATH}"} | variables.written
        own = replace(
            own,
            written_env=with_environment(written, placeholders.escape(str(environment))),
            protected=own.protected and own.protected | {str(environment): "read"},
        )
    # Or the result of a line that failed would be kept.
    return replace(own, command=f"set -e; {start.setup}", hides_command=True, workdir=str(folder))


def _order(start: Start, variables: Variables, folder: Path, bundle: Path) -> Start:
    assert start.cache
    return Start(
        token=start.token,
        run=start.run,
        attempt=start.attempt,
        task=start.task,
        stop_grace=0,
        pause_mode="never",
        max_log=start.max_log,
        env=variables.env | {BUNDLE_VARIABLE: str(bundle)},
        written_env=dict(variables.written),
        masked=start.masked,
        container=start.container,
        user=start.user,
        is_project_user=start.is_project_user,
        project=start.project,
        protected=None if start.protected is None else start.protected | {str(folder): "write"},
        cpus=start.cpus,
        memory=start.memory and max(start.memory, LEAST_MEMORY),
        timeout=start.cache.build_seconds,
    )


def with_environment(env: dict[str, str], folder: str) -> dict[str, str]:
    return env | {"PATH": f"{folder}/env/bin:{env['PATH']}", "VIRTUAL_ENV": f"{folder}/env"}
