"""Starting a built-in routine, whose code the task's user may be unable to read."""

import json

from trigger.runner.interpreter import lean_python
from trigger.runner.process_trees.trees import MARKER
from trigger.runner.protocol import Routine
from trigger.runner.starts.execute import Request

COMMAND = lean_python("trigger.routines.main")


def prepare(request: Request, routine: Routine, masked: list[str]) -> Request:
    """The process may start as root, so all that the task controls goes to it as mere input."""
    order = {**request._asdict(), "routine": vars(routine), "masked": masked}
    return request._replace(
        env={MARKER: request.env[MARKER], "LANG": "C.UTF-8"},
        stdin=json.dumps(order),
        workdir="/",
        is_routine=True,
    )
