"""What the definitions that `flows` builds have in common."""

from __future__ import annotations

import inspect
import traceback
from typing import Any, Callable

Function = Callable[[], object]


class Definition:
    """What a task, a workflow and a step have in common."""

    def __init__(self, name: str | None, fields: dict[str, Any]) -> None:
        self.name = name
        self.fields = fields
        self.function: Function | None = None
        stack = traceback.walk_stack(inspect.currentframe())
        # Files and lines, innermost first, so that an error can point to the user's own line.
        self.origin = [(frame.f_code.co_filename, n) for frame, n in stack]
