"""The file of `--env-file`: variables that a node gives to all of its tasks."""

import re
from collections.abc import Iterator
from pathlib import Path

from tickwork.common.decoding import decode
from tickwork.common.errors import Invalid
from trigger.runner.starts.workspace import SYSTEM_PATH

MAX_BYTES = 256 * 1024
MAX_VALUE = 30_000  # Linux refuses a variable of more than 128 KiB, and a character takes up to 4.
# The others are the scheduler's own secrets, or are set for each run.
CLIENT_SETTINGS = ("TICKWORK_URL", "TICKWORK_TOKEN", "TICKWORK_PROJECT")

_BLANKS = r"[^\S\n]"
_PASSED_BY = re.compile(rf"(?:\s|(?:export{_BLANKS}+)?#.*)*")
_ASSIGNMENT = re.compile(
    rf"(?:export{_BLANKS}+)?('?)(?P<name>[A-Za-z_][A-Za-z0-9_]{{0,254}})\1{_BLANKS}*="
    rf"(?:{_BLANKS}*(?P<quote>['\"])(?P<quoted>(?:\\[\s\S]|(?!(?P=quote))[^\\])*)(?P=quote)"
    rf"{_BLANKS}*(?:#.*)?|(?!{_BLANKS}*['\"])(?P<bare>.*))$",
    re.MULTILINE,
)
# What a backslash and the next character stand for, between each kind of quote.
_IN_SINGLE_QUOTES = {"\\": "\\", "'": "'"}
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPES = {"'": _IN_SINGLE_QUOTES, '"': {**_IN_SINGLE_QUOTES, **_CONTROLS, '"': '"'}}


def read_env_file(path: Path) -> dict[str, str]:
    try:
        return dict(_variables(re.sub(r"\r\n?", "\n", _text_of(path))))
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


def _variables(text: str) -> Iterator[tuple[str, str]]:
    """No message quotes a value, as it may be secret."""
    end = 0
    while (passed := _PASSED_BY.match(text, end)) and (start := passed.end()) < len(text):
        found = _ASSIGNMENT.match(text, start)
        if not found or "\0" in (value := _value(found)) or len(value) > MAX_VALUE:
            raise _at(text, start, "is not NAME=value, with every quote closed.")
        name, end = found["name"], found.end()
        if name.startswith("TICKWORK_") and name not in CLIENT_SETTINGS:
            raise _at(text, start, f"sets {name}, which is Tickwork's own and not for tasks.")
        yield name, _extended(name, value) if name.endswith("PATH") else value


def _at(text: str, position: int, problem: str) -> ValueError:
    line = text.count("\n", 0, position) + 1
    return ValueError(f"line {line} {problem}")


def _value(found: re.Match[str]) -> str:
    if not found["quote"]:
        return re.split(r"\s#", found["bare"])[0].strip()
    escapes = _ESCAPES[found["quote"]]
    return re.sub(r"\\(.)", lambda pair: escapes.get(pair[1], pair[0]), found["quoted"])


def _extended(name: str, path: str) -> str:
    """Fill in a path's own name, as in `PATH=$PATH:/opt/bin`. Only PATH has an earlier value."""
    earlier = [SYSTEM_PATH] if name == "PATH" else []
    items: list[str] = []
    for item in path.split(":"):
        items += earlier if item in (f"${name}", f"${{{name}}}") else [item]
    return ":".join(items)
