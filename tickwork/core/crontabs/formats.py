"""Noticing a file that was read in the wrong format. Cron itself goes by where the file lies."""

import re
from collections.abc import Iterator

from tickwork.core.crontabs.naming import LAUNCHERS, PRELUDES
from tickwork.core.crontabs.order import CrontabFile
from tickwork.schedules.crontab import Crontab, Note, read_crontab

USUAL_USERS = re.compile(r"root|www-data|nobody|daemon|apache|postgres|deploy|ubuntu|\w+-user")
USUAL_PROGRAMS = re.compile(
    r"echo|curl|wget|find|rm|cp|mv|cat|tar|rsync|touch|mkdir|ch(mod|own)|ls|d[fu]|date|git|docker|"
    r"systemctl|service|logrotate|logger|run-parts|gzip|printf|make|npm|\w+_?dump|.*\.(sh|py)"
)


def about_format(file: CrontabFile, crontab: Crontab) -> Iterator[Note]:
    if file.text.startswith("#!") and crontab.errors and not crontab.jobs:
        yield Note(None, "This looks like a script. Upload it, and give it a task of its own.")
    elif file.system and (line := _line_without_user(file, crontab)):
        yield Note(
            line,
            "This looks like a user crontab, with no user after the schedule, but was read as a "
            "system one. Import it in the user format (without --system).",
        )
    elif not file.system and (line := _line_with_user(crontab)):
        yield Note(
            line,
            "This looks like a system crontab, with a user after the schedule, but was read as a "
            "user's, so that name would run as the command. Use the system format (--system).",
        )


def _line_without_user(file: CrontabFile, crontab: Crontab) -> int | None:
    users = {job.line: job.user or "" for job in crontab.jobs}
    lines = [job.line for job in read_crontab(file.text).jobs]
    odd = [line for line in lines if line not in users or _is_program(users[line])]
    # One line that forgot its user does not make the whole file a user's.
    return odd[0] if odd and (2 * len(odd) >= len(lines) or users.keys() & odd) else None


def _line_with_user(crontab: Crontab) -> int | None:
    starts = {job.line: job.command.split(maxsplit=2) for job in crontab.jobs}
    pairs = {line: words for line, words in starts.items() if len(words) > 1}
    if sure := [line for line, words in pairs.items() if USUAL_USERS.fullmatch(words[0])]:
        return sure[0]
    likely = [
        line
        for line, (first, second, *_) in pairs.items()
        if re.fullmatch(r"[a-z_][a-z0-9_-]*", first)
        and not _is_program(first)
        and (second.startswith("/") or _is_program(second))
    ]
    return likely[0] if 2 * len(likely) > len(starts) else None


def _is_program(word: str) -> bool:
    return word in PRELUDES or bool(LAUNCHERS.fullmatch(word) or USUAL_PROGRAMS.fullmatch(word))
