"""What one process of the agent tells the next, which takes its place by `exec`.

The two may be of different releases. So `trigger.agent.main` keeps its name, and a `Handover` only
gains fields, each with a default.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from trigger.runner.interpreter import lean_python
from trigger.runner.wire import from_known_fields


@dataclass(frozen=True)
class Handover:
    file: str  # The one that the user started.
    file_digest: str
    import_path: list[str]  # Where that Python finds its packages.
    # Not an argument or a variable, which tasks could read in /proc.
    join_token: str = field(default="", repr=False)
    join_token_file: str = ""
    is_trial: bool = False  # Only see that this code could take over.
    fallback: str = ""  # After an upgrade: the code to go back to if this cannot join.
    upgrade_failure: str = ""  # After going back: why.

    def command(self, code: Path, arguments: Sequence[str]) -> tuple[list[str], int]:
        """The command that runs this code, and the descriptor that it must inherit."""
        reading, writing = os.pipe()
        with os.fdopen(writing, "w") as pipe:
            json.dump(vars(self), pipe)
        return lean_python("trigger.agent.main", str(reading), *arguments, packages=code), reading

    def become(self, code: Path, arguments: Sequence[str]) -> NoReturn:
        command, descriptor = self.command(code, arguments)
        os.set_inheritable(descriptor, True)
        os.execv(command[0], command)

    @classmethod
    def receive(cls, descriptor: int) -> Handover:
        with os.fdopen(descriptor) as pipe:
            handover: Handover = from_known_fields(cls, json.load(pipe))
        return handover
