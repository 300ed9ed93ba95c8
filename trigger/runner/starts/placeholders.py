"""Filling in an order's placeholders, which needs the variables that only the runner knows."""

from collections.abc import Callable
from dataclasses import replace

from tickwork.common.placeholders import Filler, Unfillable
from trigger.runner.errors import StartError
from trigger.runner.protocol import Start


def filled(start: Start, environment: Callable[[dict[str, str]], dict[str, str]]) -> Start:
    """`environment` adds the runner's variables to an order's. Repeating this changes nothing."""
    if (written := start.written_env) is None:
        return start
    script = start.script
    texts = [*written.values(), *(script.args if script else ()), start.stdin, start.workdir]
    if not any(text and "$" in text for text in texts):
        return replace(start, env=start.env | written, written_env=None) if written else start
    filler = Filler(environment(start.env))
    try:
        env = start.env | filler.fill_env(written)
        return replace(
            start,
            env=env,
            written_env=None,
            script=script and replace(script, args=[filler.fill(word) for word in script.args]),
            stdin=start.stdin and filler.fill(start.stdin),
            workdir=start.workdir and _workdir(start.workdir, filler),
        )
    except Unfillable as error:
        raise StartError(str(error)) from None


def _workdir(written: str, filler: Filler) -> str:
    path = filler.fill(written)
    if not (written.startswith("~") or path.startswith("/")):
        raise Unfillable(f"The working folder {path!r} is not an absolute path")
    if path.split("/").count("..") > written.split("/").count(".."):
        raise Unfillable("A value in `workdir` cannot lead out of its folder with '..'")
    return path
