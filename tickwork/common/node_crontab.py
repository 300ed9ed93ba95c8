"""The runs that read crontabs for an import, and how a confined one gets its user's.

`crontab` is setgid, so the task cannot run it. Its node does, and gives it the outcome as its
stdin: a line with the exit status, and then the crontab, or else the error, in Base64.
"""

from __future__ import annotations

import base64

HEADING = "# Reads this user's crontab, for an import.\n"  # A command asks by beginning with it.
SYSTEM_HEADING = "# Reads this machine's crontabs, for an import.\n"
# Never the node's own PATH, which may have a folder that tasks can write to.
PATH = "/usr/bin:/bin"
MOST_BYTES = 512 * 1024  # More than an import takes.
TIMEOUT = 3  # The node's main loop waits for it.


def is_reader(command: str | None) -> bool:
    return (command or "").startswith((HEADING, SYSTEM_HEADING))


def read() -> str | None:
    """None if there is no `crontab` to run."""
    import subprocess

    try:
        done = subprocess.run(
            ["crontab", "-l"],
            env={"PATH": PATH, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT,
        )
    except OSError:
        return None
    except subprocess.TimeoutExpired:
        status, text = 1, b"crontab does not answer\n"
    else:
        status, text = (1, done.stderr) if done.returncode else (0, done.stdout)
    return f"{status}\n{base64.b64encode(text[:MOST_BYTES]).decode()}\n"
