"""Making an uploaded file runnable, however it was saved, and choosing what runs it."""

from pathlib import Path
from typing import BinaryIO

from tickwork.common import unix_text

_JAVA = ["java", "-jar"]
_BY_SUFFIX = {
    ".bash": ["bash"],
    ".jar": _JAVA,
    ".js": ["node"],
    ".php": ["php"],
    ".pl": ["perl"],
    ".py": ["python3"],
    ".pyz": ["python3"],
    ".rb": ["ruby"],
}


def copy_runnable(source: Path, target: BinaryIO) -> None:
    """Copy text as Unix expects it, and anything else byte for byte."""
    with source.open("rb") as file:
        target.writelines(unix_text.runnable(file))


def default_interpreter(script: Path) -> list[str]:
    """The words that go before a runnable copy. A binary needs none."""
    with script.open("rb") as file:
        head = file.read(4096)
    if words := _shebang(head):
        return words
    if head.startswith(b"\x7fELF"):
        return []
    if words := _BY_SUFFIX.get(script.suffix.lower(), []):
        return words
    if head.startswith(b"PK\x03\x04"):
        return _JAVA
    return [] if b"\0" in head.partition(b"\n")[0] else ["/bin/sh"]


def _shebang(head: bytes) -> list[str]:
    """Read here and not by the kernel, whose error would blame the script for a missing program."""
    line = head.lstrip().partition(b"\n")[0].decode(errors="surrogateescape")
    if not line.startswith("#!"):
        return []
    words = line[2:].strip().split(maxsplit=1)
    if len(words) == 2 and words[0] in ("/usr/bin/env", "/bin/env"):
        rest = words[1]
        if rest[0] != "-" and "=" not in rest:
            return rest.split()
    return words
