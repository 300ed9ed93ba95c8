"""What an environment turns out to depend on. The runner builds another when any of it changes."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from .errors import Failure

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


class Inputs:
    def __init__(self, source: Path) -> None:
        self.source = source
        self._files: set[str] = set()
        self._modules: set[str] = set()
        self._variables: set[str] = set()

    def has(self, path: Path) -> bool:
        """Whether it is within the bundle."""
        return self._name_of(path).partition("/")[0] != ".."

    def add_file(self, path: Path) -> None:
        """Also a folder, with all in it, or a file that does not exist yet."""
        if self.has(path):
            self._files.add(self._name_of(path))

    def add_modules(self, folder: Path) -> None:
        """Only their names count."""
        self._modules.add(self._name_of(folder))

    def value_of(self, name: str) -> str | None:
        self._variables.add(name)
        return os.environ.get(name)

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if (text := self.value_of(found[1])) is None:
                advice = "List a secret in `secrets`, or set it in `env`"
                raise Failure(f"its requirements use {found[0]}, which the task lacks. {advice}")
            return text

        return VARIABLE.sub(value, text)

    def as_json(self) -> str:
        parts = {"files": self._files, "modules": self._modules, "variables": self._variables}
        return json.dumps({kind: sorted(names) for kind, names in parts.items()})

    def _name_of(self, path: Path) -> str:
        return os.path.relpath(path, self.source)
