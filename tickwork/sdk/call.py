"""How a node runs a function: `python3 -m tickwork.sdk.call FILE TASK [STEP]`."""

from __future__ import annotations

import inspect
import os
import sys
from pathlib import Path

import tickwork
from tickwork.sdk import base, flows


def main(path: str, task: str, step: str | None = None) -> None:
    # A node's copy of the package is the SDK alone, with no __init__.py to offer these.
    vars(tickwork).update(Workflow=flows.Workflow, task=flows.task)
    # As for any script, its own folder comes first, and not the working folder that -m puts there.
    if sys.path[0] == str(Path.cwd()):
        sys.path[0] = str(Path(path).parent)
    if os.environ.get("TICKWORK_BUNDLE"):
        sys.path.insert(1, os.environ["TICKWORK_BUNDLE"])
    sys.argv = [path]
    function = _find(flows.evaluate(path), task, step)
    if function is None:
        wanted = f"the step {step} of {task}" if step else f"the task {task}"
        sys.exit(f"On this node, {Path(path).name} defines no function for {wanted}.")
    if inspect.iscoroutine(result := function()):
        import asyncio  # Slow to import, and few functions need it.

        asyncio.run(result)


def _find(defined: list[base.Definition], task: str, step: str | None) -> base.Function | None:
    for definition in defined:
        if definition.name == task and isinstance(definition, flows.Workflow):
            return next((each.function for each in definition.steps if each.name == step), None)
        if definition.name == task and step is None:
            return definition.function
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
