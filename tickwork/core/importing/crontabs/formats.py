"""Noticing a file that was read in the wrong format. Cron itself goes by where the file lies."""

import re
from collections.abc import Iterator

from tickwork.core.importing.crontabs.order import CrontabFile
from tickwork.core.importing.crontabs.programs import PRELUDES, is_launcher
from tickwork.schedules.crontab import Crontab, Note, read_crontab

USUAL_USERS = re.compile(r"root|www-data|nobody|daemon|apache|postgres|deploy|ubuntu|\w+-user")
USUAL_PROGRAMS = re.compile(
    r"echo|curl|wget|find|rm|cp|mv|cat|tar|rsync|touch|mkdir|ch(mod|own)|ls|d[fu]|date|git|docker|"
    r"systemctl|service|logrotate|logger|run-parts|gzip|printf|make|npm|\w+_?dump|.*\.(sh|py)"
)


def about_format(file: CrontabFile, crontab: Crontab) -> Iterator[Note]:
    if file.text.startswith("#!") and crontab.errors and not crontab.jobs:
        yield Note(None, "This looks like a script. Upload it, and give it a task of its own.")
    elif file.system:
        yield from _about_missing_users(file, crontab)
    else:
        yield from _about_needless_users(crontab)


def _about_missing_users(file: CrontabFile, crontab: Crontab) -> Iterator[Note]:
    users = {job.line: job.user or "" for job in crontab.jobs}
    lines = [job.line for job in read_crontab(file.text).jobs]
    odd = [line for line in lines if line not in users or _is_program(users[line])]
    is_surely_system = re.fullmatch(r"/etc/(crontab|cron\.d/.+)", file.path) or any(
        map(USUAL_USERS.fullmatch, users.values())
    )
    if 2 * len(odd) > len(lines) and not is_surely_system:
        yield Note(
            odd[0],
            "This looks like a user crontab, with no user after the schedule, but was read as a "
            "system one. Import it in the user format (without --system).",
        )
        return
    for line in sorted(users.keys() & odd):  # The others are errors, which say so.
        yield Note(
            line,
            f"{users[line]} was read as this job's user, but looks like a program. If the line "
            "lacks its user, put one after the schedule.",
        )


def _about_needless_users(crontab: Crontab) -> Iterator[Note]:
    starts = {job.line: job.command.split(maxsplit=2) for job in crontab.jobs}
    pairs = {line: words for line, words in starts.items() if len(words) > 1}
    sure = [line for line, words in pairs.items() if USUAL_USERS.fullmatch(words[0])]
    likely = [
        line
        for line, (first, second, *_) in pairs.items()
        if re.fullmatch(r"[a-z_][a-z0-9_-]*", first)
        and not _is_program(first)
        and (second.startswith("/") or _is_program(second))
    ]
    if 2 * len({*sure, *likely}) > len(starts):
        yield Note(
            (sure or likely)[0],
            "This looks like a system crontab, with a user after the schedule, but was read as a "
            "user's, so that name would run as the command. Use the system format (--system).",
        )
        return
    for line in sure:
        yield Note(
            line,
            f"{pairs[line][0]} looks like a user, but in a user's crontab it runs as the command. "
            "If it is one, take it out of this line.",
        )


def _is_program(word: str) -> bool:
    return word in PRELUDES or is_launcher(word) or bool(USUAL_PROGRAMS.fullmatch(word))
