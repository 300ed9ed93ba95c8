"""The outputs that a task publishes for its dependants, in the file TICKWORK_OUTPUT.

The runner may be root, and the task decides what kind of file is at that path.
"""

# pathlib would be a large part of what a task without outputs costs here.
# ruff: noqa: PTH120

import codecs
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from tickwork.common.output_rules import MAX_BYTES, MAX_BYTES_WITH_LISTS, NAME
from tickwork.common.unix_text import wide_encoding
from trigger.runner.masking.masker import Masker

MOST_LINES = 200_000  # Each takes far more memory than its bytes.
_TOO_LARGE = {
    MAX_BYTES: f"they exceed {MAX_BYTES // 1024} KiB",
    MAX_BYTES_WITH_LISTS: f"with their list, they exceed {MAX_BYTES_WITH_LISTS // 1024**2} MiB",
}
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|$)")
_ENTRY = re.compile(rf"({NAME})(?:=([^\0]*)|<<([^\0]+))")


class OutputsRefused(Exception):
    """The message is shown on the run."""


class _Line(NamedTuple):
    text: str
    end: str


def take_outputs(path: str, masker: Masker, most: int = MAX_BYTES) -> dict[str, str]:
    """Read the file, if there is one."""
    try:
        data = _read(path, most)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise OutputsRefused(f"TICKWORK_OUTPUT cannot be read ({error.strerror})") from None
    text = _decode(data, most)
    # Some programs write a byte order mark each time they append.
    lines = [_Line(line.removeprefix("\ufeff"), end) for line, end in _LINE.findall(text)]
    if any(map(masker.finds_secret_in, (text, "\n".join(line.text for line in lines)))):
        raise OutputsRefused("they hold the value of a secret")
    return _parse(lines)


def take_with_lists(
    path: str, masker: Masker, lists: Collection[str], send_ahead: Callable[[str, str], None]
) -> dict[str, str]:
    """Return the outputs that fit a result, once the longest of the lists have been taken out."""
    outputs = take_outputs(path, masker, MAX_BYTES_WITH_LISTS)
    sizes = {name: len(f"{name}={value}".encode()) for name, value in outputs.items()}
    if sum(size for name, size in sizes.items() if name not in lists) > MAX_BYTES:
        raise OutputsRefused(f"{_TOO_LARGE[MAX_BYTES]}, not counting {' and '.join(lists)}")
    left = sum(sizes.values())
    for name in sorted(sizes.keys() & lists, key=sizes.__getitem__, reverse=True):
        if left > MAX_BYTES:
            left -= sizes[name]
            try:
                send_ahead(name, outputs.pop(name))
            except OSError as error:
                raise OutputsRefused(f"the node cannot keep {name} ({error.strerror})") from None
    return outputs


def _largest_file(most: int) -> int:
    return 2 * most + len(codecs.BOM_UTF16)


def _read(path: str, most: int) -> bytes:
    _require_plain_file(os.lstat(path), path)  # Merely opening a device may act on it.
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        _require_plain_file(os.fstat(descriptor), path)  # It may have been replaced since.
        return os.read(descriptor, _largest_file(most) + 1)
    finally:
        os.close(descriptor)


def _require_plain_file(status: os.stat_result, path: str) -> None:
    if not stat.S_ISREG(status.st_mode) or status.st_nlink != 1:
        raise OutputsRefused("TICKWORK_OUTPUT must be a plain file, and not a link")
    if status.st_uid != os.lstat(os.path.dirname(path)).st_uid:
        raise OutputsRefused("TICKWORK_OUTPUT must belong to the task's user")


def _decode(data: bytes, most: int) -> str:
    if len(data) > _largest_file(most):
        raise OutputsRefused(_TOO_LARGE[most])
    try:
        text = data.decode(wide_encoding(data) or "utf-8-sig")
    except UnicodeDecodeError:
        raise OutputsRefused("they are not text in UTF-8") from None
    if len(text.encode()) > most:
        raise OutputsRefused(_TOO_LARGE[most])
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise OutputsRefused(f"they have more than {MOST_LINES:,} lines")
    return text


def _parse(lines: list[_Line]) -> dict[str, str]:
    outputs: dict[str, str] = {}
    spellings: dict[str, str] = {}
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if not line.text.strip():
            continue
        if not (match := _ENTRY.fullmatch(line.text)):
            raise OutputsRefused(
                f"line {number} is not NAME=value or NAME<<END, with a name of up to 64 ASCII "
                "letters, digits, '_' and '-', and a value without NUL"
            )
        name, value, delimiter = match.groups()
        if (first := spellings.setdefault(name.upper().replace("-", "_"), name)) != name:
            raise OutputsRefused(f"{first} and {name} would be the same variable")
        if delimiter:
            value = _read_block(name, delimiter.strip(), line.end, numbered)
        outputs[name] = value
    return outputs


def _read_block(name: str, delimiter: str, newline: str, lines: Iterator[tuple[int, _Line]]) -> str:
    """The file's own kind of line end becomes LF. Any other kind is a part of the value."""
    value = ""
    for number, line in lines:
        if delimiter and line.text.rstrip() == delimiter:
            return value.removesuffix("\n")
        if "\0" in line.text:
            raise OutputsRefused(f"the value of {name} holds a NUL character, in line {number}")
        value += line.text + ("\n" if line.end == newline else line.end)
    raise OutputsRefused(
        f"the value of {name} is not closed by {delimiter[:64]!r} on a line of its own"
    )
