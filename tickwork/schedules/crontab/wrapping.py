"""A job's line, wrapped so that it reports to a ping URL, and the way back.

The wrapper uses curl, for which it never waits, and a few tools that come with any `sh`.
"""

import re

from tickwork.schedules.crontab import lines
from tickwork.schedules.crontab.entries import BadLine

MAX_COMMAND = 998  # Bytes. Debian's cron refuses a crontab with a longer one; cronie cuts it.
BYTES_AT_EACH_END = 50_000  # What is kept of a ping's output.

# $0 is the URL, and $1 the command. There is no single quote in it.
_SCRIPT = (
    ": tickwork;read _r 2>&- </proc/sys/kernel/random/uuid;"
    'c(){ command -p "$@";};'  # The crontab's PATH may lack these tools.
    # In the background, and without the pipe that cron reads until it is closed.
    # curl's own retries would give up at a refused connection, as while Tickwork restarts.
    'p(){ (exec >/dev/null 3>&-;for _d in 1 5 30 0;do printf %s "${_o#*:}"|'
    '(read _n;curl -fm30 --data-binary @- "$0/$1?rid=$_r&size=$_n")&&exit;c sleep $_d;done)& };'
    "exec 3>&1 2>/dev/null;_o=;p start;"
    # $_o becomes the exit code, a colon, a line with the output's size, and its start and its end.
    '_o=$(exec 4>&1;{ (exec "${SHELL:-/bin/sh}" -c "$1" 2>&1 3>&- 4>&-);printf $?: >&4;}'
    # Cron's pipe may be root's, so `tee` opens the others.
    "|(c tee /dev/fd/5 /dev/fd/6 6>&1 >&3|c wc -c >&4) 5>&1"
    # `printf` holds these back until the size is there. Some `head` would read more than it prints.
    f'|printf %s "$(c dd bs=1 count={BYTES_AT_EACH_END};c tail -c{BYTES_AT_EACH_END})");'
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
