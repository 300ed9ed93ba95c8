"""A job's line, wrapped so that it reports to a ping URL, and the way back.

The wrapper uses curl, for which it never waits, and the `tee` and `tail` that come with any `sh`.
"""

import re

from tickwork.schedules.crontab import lines
from tickwork.schedules.crontab.entries import BadLine

MAX_COMMAND = 998  # Bytes. Debian's cron refuses a crontab with a longer one; cronie cuts it.
MAX_SENT = 10_000_000

# $0 is the URL, and $1 the command. There is no single quote in it.
_SCRIPT = (
    ": tickwork;read _r 2>&- </proc/sys/kernel/random/uuid;"
    # In the background, and without the pipe that cron reads until it is closed.
    "p(){ (exec >/dev/null 3>&-;"
    'printf %s "${_o#*:}"|curl -m 30 --retry 3 --data-binary @- "$0/$1?rid=$_r")& };'
    "exec 3>&1 2>/dev/null;_o=;p start;"
    # $_o becomes the exit code, a colon, and then the end of the output, which `tail` prints last.
    '_o=$(exec 4>&1;{ (exec "${SHELL:-/bin/sh}" -c "$1" 2>&1 3>&- 4>&-);printf $?: >&4;}'
    # Cron's pipe may be root's, so `tee` opens the other. The crontab's PATH may lack either tool.
    f"|command -p tee /dev/fd/5 5>&1 >&3|command -p tail -c{MAX_SENT // 2});"
    "p ${_o%%:*};exit ${_o%%:*}"
).replace("%", r"\%")
_QUOTE = r"'\''"
_WRAPPED = re.compile(r"/bin/sh -c ': tickwork;[^']*' '[^']*' '((?:[^']|'\\'')*)'(?=%|[ \t]*$)")


def wrap(line: str, url: str, *, system: bool) -> str:
    """The line of a job, wrapped once, whether or not it was."""
    line = unwrap(line)
    rest = lines.read_schedule(line)[2]
    rest = lines.ONLY_FAILURES.sub("", lines.read_user(rest)[1] if system else rest)
    cut = lines.start_of_input(rest)
    quoted = rest[:cut].replace("'", _QUOTE)
    address = url.replace("'", "%27").replace("%", r"\%")
    wrapped = f"/bin/sh -c '{_SCRIPT}' '{address}' '{quoted}'{rest[cut:]}"
    if (excess := len(wrapped.encode()) - MAX_COMMAND) > 0:
        raise BadLine(
            f"Once wrapped, its command would be {excess:,} bytes too long for cron. "
            "Move the command into a script."
        )
    return line.removesuffix(rest) + wrapped


def unwrap(line: str) -> str:
    return _WRAPPED.sub(lambda found: found[1].replace(_QUOTE, "'"), line, count=1)


def is_altered(line: str) -> bool:
    """Whether the wrapper is there, but no longer as it was written."""
    return "-c ': tickwork;" in unwrap(line)
