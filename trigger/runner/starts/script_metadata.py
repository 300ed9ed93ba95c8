"""The dependencies that a Python script names in a comment."""

import json
import re

LONGEST_HEAD = 256 * 1024  # Of a file that is looked at.
_DEPENDENCY = re.compile(r"""^[ \t]*dependencies[ \t]*=[ \t]*\[(?:\s|#.*\n)*["']""", re.M)


def inline_metadata(script: bytes) -> str:
    """The TOML of a script's block (PEP 723), if that lists any dependency."""
    lines = [line.rstrip() for line in text_of(script).splitlines()]
    if "# /// script" not in lines:
        return ""
    block: list[str] = []
    length = 0
    for line in lines[lines.index("# /// script") + 1 :]:
        if not line.startswith("#"):
            break
        length = len(block) if line == "# ///" else length
        block.append(line[1:].removeprefix(" "))
    toml = "".join(f"{line}\n" for line in block[:length])
    return toml if _DEPENDENCY.search(toml) else ""


def text_of(data: bytes) -> str:
    return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))
