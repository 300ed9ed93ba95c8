"""What is wrong with a file, and where."""

from collections.abc import Iterable
from typing import NamedTuple

from tickwork.spec.yaml_text import Document, Path

MAX_SHOWN = 50


class Fault(NamedTuple):
    file: str
    line: int | None
    field: str
    problem: str

    @classmethod
    def at(cls, file: str, document: Document, path: Path, problem: str) -> "Fault":
        return cls(file, document.line_of(*path), _field_name(document.data, path), problem)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, [place, self.field, self.problem]))


class Faults(Exception):
    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = sorted(set(faults), key=lambda f: (f.file, f.line or 0, f.field, f.problem))
        super().__init__("\n".join(map(str, self.faults[:MAX_SHOWN])))


def _field_name(data: object, path: Path) -> str:
    """Such as `tasks[nightly].steps[load].timeout`. An item without a name is counted from 1."""
    name = ""
    for part in path:
        if isinstance(part, str):
            data = data.get(part) if isinstance(data, dict) else None
            name += f".{part:.60}"
        else:
            data = data[part] if isinstance(data, list) and part < len(data) else None
            label = data.get("name") if isinstance(data, dict) else None
            name += f"[{label or part + 1!s:.60}]"
    return name.removeprefix(".")
