"""Evaluating a Python file into the same document that a YAML file gives."""

import ast
import json
import os
import re
import shlex
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from tickwork.common import json_numbers, names
from tickwork.definitions import python_numbers
from tickwork.definitions.faults import Fault, Faults
from tickwork.sdk import base, flows
from tickwork.spec import yaml_text
from tickwork.spec.run_options import ROUTINES
from tickwork.spec.yaml_text import Document

CALLER = "-m tickwork.sdk.call"
NOTHING = "It defines no Workflow and no task. (Code under `if __name__ == '__main__'` is not run.)"


def read(file: Path) -> Document:
    whole = str(file.absolute())
    try:
        # What the file prints must not get into the command's JSON.
        with _importing_from(file.absolute().parent) as neighbours, redirect_stdout(sys.stderr):
            defined = flows.evaluate(whole, tree := python_numbers.parse(whole))
    except (Exception, SystemExit) as error:
        raise Faults([_fault_of(error, str(file), whole)]) from None
    if not defined:
        raise Faults([Fault(str(file), None, "", NOTHING)])
    return _Translation(file, neighbours + _named_beside(tree, file.parent)).of(defined)


def _named_beside(tree: ast.Module, folder: Path) -> list[str]:
    """The folder's modules that the file imports anywhere, also within a function."""
    modules = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.add(node.module)
    return [
        name
        for name in sorted({module.partition(".")[0] for module in modules} - {"tickwork"})
        if (folder / f"{name}.py").is_file() or any((folder / name).rglob("*.py"))
    ]


@contextmanager
def _importing_from(folder: Path) -> Iterator[list[str]]:
    """Afterwards the list names the folder's modules that were imported. They are forgotten."""
    neighbours: list[str] = []
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield neighbours
    finally:
        sys.path.remove(str(folder))
        for name in sorted(sys.modules.keys() - known):
            home, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            is_near = home and top != "tickwork" and Path(home).is_relative_to(folder / top)
            if is_near or home == str(folder / f"{name}.py"):
                neighbours.append(name)
                del sys.modules[name]


def _fault_of(error: BaseException, shown: str, whole: str) -> Fault:
    if isinstance(error, SyntaxError) and error.filename == whole:
        return Fault(shown, error.lineno, "", f"SyntaxError: {error.msg}")
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == whole), None)
    return Fault(shown, line, "", f"{type(error).__name__}: {error}")


class _Translation:
    def __init__(self, file: Path, neighbours: list[str]) -> None:
        self._file = file
        self._whole = str(file.absolute())
        self._neighbours = neighbours
        self._document = Document({"tasks": [], "scripts": []}, {})

    def of(self, defined: list[base.Definition]) -> Document:
        for index, definition in enumerate(defined):
            task = self._fields(definition, ("tasks", index), [definition.name])
            if isinstance(definition, flows.Workflow):
                task["steps"] = [
                    self._step(step, ("tasks", index, "steps", number))
                    for number, step in enumerate(definition.steps)
                ]
            self._document.data["tasks"].append(task)
        return self._document

    def _step(self, step: flows.Step, path: yaml_text.Path) -> dict[str, Any]:
        fields = self._fields(step, path, [step.workflow.name, step.name])
        if "if_" in fields:  # Python keeps the word `if` for itself.
            fields["if"] = fields.pop("if_")
        if step.upstream and isinstance(after := fields.get("after", []), list):
            joined = dict.fromkeys(each.name for each in step.upstream)
            fields["after"] = after + [name for name in joined if name not in after]
        return fields

    def _fields(
        self, definition: base.Definition, path: yaml_text.Path, address: list[str | None]
    ) -> dict[str, Any]:
        line = next((n for file, n in definition.origin if file == self._whole), 1)
        self._document.lines[path] = line
        named = {} if definition.name is None else {"name": definition.name}
        try:
            fields: dict[str, Any] = _plain(named | definition.fields, depth=len(path))
            if definition.function:
                routine = self._calling(definition, address, line)
                fields.pop("interpreter", None)
                fields |= routine
        except ValueError as error:
            raise Faults([Fault(str(self._file), line, str(definition.name), str(error))]) from None
        return fields

    def _calling(
        self, definition: base.Definition, address: list[str | None], line: int
    ) -> dict[str, Any]:
        """The routine that makes a node call the definition's function."""
        for field in definition.fields.keys() & {*ROUTINES, "task", "args"}:
            raise ValueError(f"It runs a function, so leave {field} out.")
        python = definition.fields.get("interpreter") or "python3"
        given = _given_bundle(definition)
        bundle = given.get("bundle", "." if self._neighbours else None)
        if path := self._path_within(bundle):
            words = shlex.join([*shlex.split(python), *CALLER.split()])
            arguments = shlex.join([f"/{path}", *map(str, address)])
            command = f'exec {words} "$TICKWORK_BUNDLE"{arguments}'
            return {"command": command} | ({} if given else {"bundle": bundle})
        if self._neighbours:
            raise ValueError(
                f"A node could not import {self._neighbours[0]}, which lies beside this file. "
                "Leave `bundle` out, or give a folder that holds both."
            )
        # After the task, as many folders have a flows.py. The end says that it is Python.
        stem = re.sub(r"[^A-Za-z0-9._-]", "_", self._file.stem)
        name = f"{address[0]}.{stem}"[: names.MAX_LENGTH - len(".py")] + ".py"
        entries = self._document.data["scripts"]
        if (entry := {"name": name, "file": self._file.name}) not in entries:
            self._document.lines["scripts", len(entries)] = line
            entries.append(entry)
        return {"script": name, "interpreter": f"{python} {CALLER}", "args": address}

    def _path_within(self, bundle: object) -> str | None:
        """This file's, if the bundle is a folder that holds it."""
        if not isinstance(bundle, str | os.PathLike):
            return None
        file = self._file.parent.resolve() / self._file.name
        folder = (file.parent / bundle).resolve()
        return file.relative_to(folder).as_posix() if folder in file.parents else None


def _given_bundle(definition: base.Definition) -> dict[str, Any]:
    """The field, as it is given or inherited; empty if it is neither."""
    givers = [definition.fields]
    if isinstance(definition, flows.Step):
        givers += [definition.workflow.fields.get("defaults"), definition.workflow.fields]  # type: ignore[list-item]
    return next(
        ({"bundle": g["bundle"]} for g in givers if isinstance(g, Mapping) and "bundle" in g), {}
    )


def _plain(value: object, depth: int) -> Any:
    """What JSON can hold."""
    if depth > yaml_text.MAX_NESTING:
        raise ValueError(f"Nest at most {yaml_text.MAX_NESTING} levels deep.")
    match value:
        case None | str() | bool() | int() | float():
            return value
        case Decimal() if value.is_finite():
            return json.loads(f"{value:f}", parse_float=json_numbers.read_float)
        case Mapping():
            return {key: _plain(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item, depth + 1) for item in value]
        case timedelta():
            return value.total_seconds()
        case date():
            return value.isoformat()
        case os.PathLike():
            return os.fspath(value)
        case base.Definition():
            return value.name
    raise ValueError(f"A definition cannot hold a {type(value).__name__}.")
