"""What cron reads on a machine, and the one-off runs that fetch it from a node's.

A run leaves one artifact, which only editors may read. It has a heading for each thing that was
found, and the content below it in Base64.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from tickwork.common import node_crontab
from tickwork.common.errors import Invalid
from tickwork.core.importing.crontabs.order import MAX_BYTES, TOO_LARGE, CrontabFile
from tickwork.schedules import zone_names
from tickwork.schedules.crontab import decode
from tickwork.spec.values import validate

LEFTOVER = re.compile(r"[.#].*|.*(~|,v|\.(bak|swp|orig|rpm(save|orig|new)|dpkg-\w+|ucf-\w+))")
DEBIAN_RUNS = re.compile(r"[A-Za-z0-9_-]+")
MOST_OUTPUT = 4 * MAX_BYTES
TIMEOUT = 60
ARTIFACT = "crontabs"

# A ping URL may be another project's, so it keeps only the start of its key.
_ENCODE = (
    r"LC_ALL=C sed 's|\(/ping/[^/ ]*/[0-9a-f]\{8\}\)-[0-9a-f-]\{27\}|\1-"
    f"{'x' * 27}|g' | base64"
)

READ_SYSTEM = f"""{node_crontab.SYSTEM_HEADING}set -eu
exec >"$TICKWORK_ARTIFACTS/{ARTIFACT}"
echo "# zone"
if [ ! -e /etc/localtime ]; then echo UTC | base64
else {{ readlink /etc/localtime || cat /etc/timezone; }} 2>/dev/null | base64; fi
if [ -d /etc/cron.d ] && [ ! -r /etc/cron.d ]; then echo "# unreadable /etc/cron.d"; fi
for file in /etc/crontab /etc/cron.d/*; do
  if [ ! -f "$file" ]; then continue
  elif [ -r "$file" ]; then echo "# system $file"; head -c {MAX_BYTES + 1} "$file" | {_ENCODE}
  else echo "# unreadable $file"; fi
done
"""
READ_OWN = f"""{node_crontab.HEADING}set -eu
list() {{
  if read -r failed; then base64 -d | tee error >text; return "$failed"; fi
  command -v crontab >/dev/null || exit 0
  LC_ALL=C crontab -l >text 2>error
}}
if list; then
  exec >"$TICKWORK_ARTIFACTS/{ARTIFACT}"
  echo "# own"; head -c {MAX_BYTES + 1} text | {_ENCODE}
elif ! grep -q -e 'no crontab for' -e 'No such file' error; then cat error >&2; exit 1; fi
"""


def why_left_out(name: str, *, system: bool) -> str:
    """Of a file in a folder of crontabs."""
    if LEFTOVER.fullmatch(name):
        return "it is a hidden file or a backup"
    if system and not DEBIAN_RUNS.fullmatch(name):
        return "Debian's cron ignores a file of such a name. If yours runs it, import it by name"
    return ""


def zone_of(setting: str) -> str | None:
    """From where /etc/localtime points, or from what /etc/timezone says."""
    name = re.sub(r".*zoneinfo[^/]*/(posix/)?", "", setting.strip())
    if name not in zone_names():
        return None
    return "UTC" if name == "Etc/UTC" else name


def readers(node: str, users: Iterable[str]) -> list[dict[str, Any]]:
    """One-off runs. Each user reads their own crontab, so no run gets more than any task would."""
    common = {"node": node, "timeout": TIMEOUT}
    own = ({**common, "command": READ_OWN, "user": user} for user in users)
    return [{**common, "command": READ_SYSTEM}, *own]


@dataclass
class Findings:
    files: list[CrontabFile] = field(default_factory=list)
    zone: str | None = None
    left_out: list[tuple[str, str]] = field(default_factory=list)  # Each path, with why.

    def add(self, output: str, user: str | None) -> None:
        """Take in what a reader left. The node may not be honest, so nothing is assumed."""
        try:
            for heading, content in _sections(output):
                self._add(heading, content, user)
        except (ValueError, Invalid):
            self.left_out.append((path_of(user), "the node's answer makes no sense"))

    def _add(self, heading: str, content: bytes, user: str | None) -> None:
        kind, _, path = heading.partition(" ")
        if kind == "zone":
            self.zone = zone_of(decode(content))
            return
        if user:
            path = path_of(user)
        if kind == "unreadable":
            why = "the project's user may not read it"
        elif len(content) > MAX_BYTES:
            why = TOO_LARGE.rstrip(".")
        else:
            why = "" if user else why_left_out(PurePosixPath(path).name, system=True)
        if why:
            self.left_out.append((path, why))
        else:
            given = {"text": decode(content), "path": path, "system": not user, "user": user}
            self.files.append(validate(CrontabFile, given))


def path_of(user: str | None) -> str:
    """What stands for the path of all that one reader reads."""
    return f"{user}'s crontab" if user else "/etc/crontab and /etc/cron.d"


def _sections(output: str) -> Iterator[tuple[str, bytes]]:
    for section in f"\n{output}".split("\n# ")[1:]:
        heading, _, lines = section.partition("\n")
        yield heading, base64.b64decode(lines.replace("\n", ""), validate=True)
