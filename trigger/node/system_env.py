"""The variables that a machine gives every login, and that Debian's cron gives its jobs."""

import re
from contextlib import suppress
from pathlib import Path

# A later file overrides an earlier one. Debian has the locale in the last, others in the second.
FILES = ("/etc/environment", "/etc/locale.conf", "/etc/default/locale")

# As pam_env reads a line: nothing is expanded, `#` starts a comment, and outer quotes are dropped.
_LINE = re.compile(r"""\s*(?:export )?([A-Za-z_]\w*)=(["']?)([^#\0]*?)\2?\s*(?:#.*)?""", re.ASCII)
_OWN = re.compile(r"HOME|USER|LOGNAME|TICKWORK_.*")  # These are set for each run.


def read() -> dict[str, str]:
    """Read for each run, as cron does, so that an edit needs no restart."""
    found = {}
    for path in FILES:
        with suppress(OSError):
            for line in Path(path).read_text("utf-8", "surrogateescape").splitlines():
                if (match := _LINE.fullmatch(line)) and not _OWN.fullmatch(match[1]):
                    found[match[1]] = match[3]
    return found
