"""The file of `--env-file`: variables that a node gives to all of its tasks."""

import io
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from pydantic import TypeAdapter, ValidationError

from tickwork.common.decoding import decode
from tickwork.common.errors import Invalid
from tickwork.spec.values import Argument, VariableName
from trigger.runner.starts.workspace import SYSTEM_PATH

MAX_BYTES = 256 * 1024
# The others are the scheduler's own secrets, or are set for each run.
CLIENT_SETTINGS = ("TICKWORK_URL", "TICKWORK_TOKEN", "TICKWORK_PROJECT")

_VARIABLE = TypeAdapter(tuple[VariableName, Argument])


def read_env_file(path: Path) -> dict[str, str]:
    try:
        text = io.StringIO(_text_of(path), newline=None)
        return dict(_variable(line) for line in parse_stream(text) if line.key or line.error)
    except OSError as error:
        raise Invalid({"--env-file": f"Cannot read {path}: {error.strerror}."}) from None
    except ValueError as error:
        raise Invalid({"--env-file": f"{path}: {error}"}) from None


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file may have at most {MAX_BYTES // 1024} KiB.")
    return decode(data)


def _variable(binding: Binding) -> tuple[str, str]:
    # The parser counts from the blank lines before it. No message quotes a value: it may be secret.
    text = binding.original.string
    line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
    try:
        name, value = _VARIABLE.validate_python((binding.key, binding.value))
    except ValidationError:
        raise ValueError(f"line {line} is not NAME=value, with every quote closed.") from None
    if name.startswith("TICKWORK_") and name not in CLIENT_SETTINGS:
        raise ValueError(f"line {line} sets {name}, which is Tickwork's own and not for tasks.")
    return name, _extended(name, value) if name.endswith("PATH") else value


def _extended(name: str, path: str) -> str:
    """Fill in a path's own name, as in `PATH=$PATH:/opt/bin`. Only PATH has an earlier value."""
    earlier = [SYSTEM_PATH] if name == "PATH" else []
    items: list[str] = []
    for item in path.split(":"):
        items += earlier if item in (f"${name}", f"${{{name}}}") else [item]
    return ":".join(items)
