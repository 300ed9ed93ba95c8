"""The manual's own commands, read from its pages."""

import re
from dataclasses import dataclass
from pathlib import Path

# They need a package registry, so they are run on the host, when the disk is made.
_DOWNLOADS = re.compile(r"apt-get |python3 -m venv |\S+/pip install |docker (compose )?build")


@dataclass(frozen=True)
class Block:
    lines: list[str]

    @property
    def downloads(self) -> list[str]:
        return [line for line in self.lines if _DOWNLOADS.match(line)]

    @property
    def script(self) -> str:
        """All but the downloads."""
        return "\n".join(line for line in self.lines if line not in self.downloads)


def blocks(page: Path, heading: str) -> list[Block]:
    """The blocks of code from this heading to the next."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", page.read_text(), re.M | re.S)
    assert section, f"{page} has no heading {heading!r}"
    return [Block(code.splitlines()) for code in re.findall(r"```\w+\n(.*?)```", section[1], re.S)]
