"""A file of definitions, read and checked as far as that is possible without a server."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from pydantic import TypeAdapter

from tickwork.common.suggestions import with_guess
from tickwork.definitions import bundles, checks, contents, python_files
from tickwork.definitions.bundles import BundleContent, ProgressBar
from tickwork.definitions.contents import Content
from tickwork.definitions.faults import Fault, Faults
from tickwork.definitions.sources import default_source
from tickwork.spec import meaning, yaml_text
from tickwork.spec.definition_file import BundleEntry, DefinitionFile, ScriptEntry
from tickwork.spec.task import TaskInput
from tickwork.spec.yaml_text import Document, YamlError

STANDARD_INPUT = "-"
NO_TASKS = "Start with `tasks:` and a list. To define no task at all, write `tasks: []`."
BARE_TASK = "A task belongs under `tasks:`, as an item of its list, which begins with `- name:`."
_MOST_BYTES = 4 * yaml_text.MAX_CHARACTERS
_TASK_FIELDS = TaskInput.model_fields.keys() - DefinitionFile.model_fields.keys()


@dataclass(frozen=True)
class File:
    name: str  # As the user gave it.
    source: str
    document: Document
    scripts: list[tuple[str, Content]]
    bundles: list[tuple[str, BundleContent]]
    path: Path | None  # None for a pipe.

    @property
    def sent_paths(self) -> list[Path]:
        """The files beside it that an apply sends."""
        scripts = [each.holder for _, each in self.scripts if isinstance(each.holder, Path)]
        of_bundles = [path for _, each in self.bundles for path in each.paths]
        return [*map(Path.resolve, scripts), *of_bundles]

    def as_sent(self) -> dict[str, Any]:
        data = self.document.data
        return {
            "source": self.source,
            # The server prunes no task for a file that has no `tasks` key.
            **({"tasks": data["tasks"]} if "tasks" in data else {}),
            "calendars": data.get("calendars", []),
            "scripts": [{"name": name, "sha256": each.sha256} for name, each in self.scripts],
            "bundles": [{"name": name, "digest": each.digest} for name, each in self.bundles],
        }


def read_all(
    names: Sequence[str], source: str | None, progress_bar: ProgressBar | None = None
) -> list[File]:
    """Raises `Faults`, with those of every file."""
    documents, files, faults = {}, [], []
    for name in dict.fromkeys(names):
        try:
            documents[name] = _document_of(name)
        except Faults as refusal:
            faults += refusal.faults
    bundles.declare_neighbours([(each, Path(name).parent) for name, each in documents.items()])
    reader = bundles.Reader(progress_bar)
    for name, document in documents.items():
        try:
            files.append(_checked(name, document, source, reader))
        except Faults as refusal:
            faults += refusal.faults
    if faults:
        raise Faults(faults)
    return files


def _checked(name: str, document: Document, source: str | None, reader: bundles.Reader) -> File:
    path = Path(name)
    contents.declare_neighbours(document, path.parent)
    problems = list(checks.problems_of(document.data))
    scripts = []
    for index, entry in enumerate([] if problems else document.data["scripts"]):
        try:
            scripts.append((entry["name"], contents.content_of(ScriptEntry(**entry), path.parent)))
        except ValueError as error:
            problems.append((("scripts", index), str(error)))
    folders = []
    for index, entry in enumerate([] if problems else document.data.get("bundles", [])):
        try:
            folders.append((entry["name"], reader.content_of(BundleEntry(**entry), path.parent)))
        except ValueError as error:
            problems.append((("bundles", index), str(error)))
    if problems:
        raise Faults(Fault.at(name, document, *problem) for problem in problems)
    # A pipe has no lasting name, so it manages nothing unless it is given one.
    is_file = name != STANDARD_INPUT and path.is_file() and not path.is_relative_to("/dev")
    source = source or document.data.get("source") or (default_source(path) if is_file else "")
    return File(name, source, document, scripts, folders, path if is_file else None)


def _document_of(name: str) -> Document:
    try:
        if name == STANDARD_INPUT:
            return _yaml_in(sys.stdin.buffer)
        with Path(name).open("rb") as file:
            return python_files.read(Path(name)) if name.endswith(".py") else _yaml_in(file)
    except IsADirectoryError:
        problem = f"This is a folder. Name its files, as in {Path(name, '*.yaml')}"
        raise Faults([Fault(name, None, "", problem)]) from None
    except OSError as error:
        raise Faults([Fault(name, None, "", f"{error.strerror}.")]) from None
    except YamlError as error:
        raise Faults([Fault(name, error.line, "", error.problem)]) from None


def _yaml_in(file: IO[bytes]) -> Document:
    if len(raw := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise YamlError(1, yaml_text.TOO_LONG)
    document = yaml_text.read(raw)
    if not isinstance(document.data, dict):
        raise YamlError(document.line_of(), NO_TASKS)
    # As in a Compose file, `x-` keys are a place for anchors.
    data = {key: value for key, value in document.data.items() if not key.startswith("x-")}
    if "tasks" not in data and (fields := [key for key in data if key in _TASK_FIELDS]):
        raise YamlError(document.line_of(fields[0]), BARE_TASK)
    # With --prune, a file that was cut short would else delete everything.
    if data.keys() <= {"source"} or data.get("tasks", []) is None:
        raise YamlError(document.line_of("tasks"), NO_TASKS)
    return meaning.as_meant(replace(document, data=data), TypeAdapter(DefinitionFile))


def locate(files: Sequence[File], problems: Mapping[str, str]) -> Iterator[Fault]:
    """The server's refusals, each at its line."""
    sections = "|".join(DefinitionFile.model_fields)
    for place, problem in problems.items():
        if not (match := re.fullmatch(rf"files\.(\d+)\.({sections})\.(\d+)\.(.+)", place)):
            field = "" if place == "body" else place  # The request's, which is no part of a file.
            yield Fault(", ".join(file.name for file in files), None, field, problem)
            continue
        file, section, index = files[int(match[1])], match[2], int(match[3])
        path: yaml_text.Path = (match[4],)
        if section == "tasks":
            task = file.document.data[section][index]
            path, problem = checks.within_task(task, match[4], _with_neighbour(problem, file))
        yield Fault.at(file.name, file.document, (section, index, *path), problem)


def _with_neighbour(problem: str, file: File) -> str:
    what = "folder" if "no bundle named" in problem else "file"
    problem = problem.replace("Upload it first.", f"No such {what} lies beside this one either.")
    if "Did you mean" in problem:
        return problem
    folder = Path(file.name).parent
    beside = {"script": contents.files_in(folder), "bundle": bundles.folders_in(folder)}
    return with_guess(problem, lambda kind: beside.get(kind, []))
