"""What may surprise the owner of a crontab, and what could now be better."""

import re
import shlex
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache

from tickwork.common.words import count_of
from tickwork.core.alerts.mailto import MOST_RECIPIENTS, addresses_among
from tickwork.schedules import Cron, load_zone
from tickwork.schedules.changes import ClockChange, next_change
from tickwork.schedules.crontab import Crontab, Job, Note, Variable
from tickwork.schedules.crontab.lines import FIELDS

LINES_NAMED = 20
DEBIAN_COMMAND_LIMIT = 998
_NAMES_A_PASSWORD = re.compile(r"(PASS(WORD|WD|PHRASE)?|_PWD|SECRET|TOKEN|_KEY)$", re.IGNORECASE)
_LOGIN = re.compile(r"://[^:/\s]{0,256}:[^@/\s]{1,256}@")

ABOUT_COMMANDS = {
    r"(^|[\s/;&|(])(flock|run-one|lockrun|setlock)\s": (
        "If the lock only keeps this job from overlapping itself, `concurrency: 1` could replace "
        "it, and would record each skipped time."
    ),
    r">\s*/dev/null": "Output sent to /dev/null is missing from the run's log. Without that "
    "redirection Tickwork keeps it, and mails it only if MAILTO is set.",
    r"(?<![&>\\])&\s*($|[)#])|(^|[\s/;&|(])(nohup|setsid|daemonize|screen|tmux)\s": (
        "The run lasts, and holds a slot, until all that it leaves in the background has ended. "
        "Run what never ends as a service."
    ),
    r"(^|[;&|(])\s*(/[\w/]{1,40}/)?(sudo|doas|mailx?|sendmail)\s": (
        "sudo and mail fail on a node that confines its tasks, as one without root does. Start the "
        "job's node as root, or with --unconfined."
    ),
    r"(?<!\\)\\$": "The command ends in a backslash, but cron does not continue a line.",
    r"\\\\": "Debian's cron turns \\\\ into \\ before the shell sees it, and cronie does not. Both "
    "backslashes were kept: if this ran on Debian or Ubuntu, check the command.",
    r"[\u2018\u2019\u201c\u201d\u00a0]": "The command has a typographic quotation mark or a "
    "no-break space, which a shell takes as part of a word.",
}
ABOUT_VARIABLES = {
    "MAILTO": "After an admin's import, the addresses in MAILTO are mailed what a job prints, and "
    "get an alert when one goes wrong.",
    "MAILFROM": "MAILFROM does not set the sender of Tickwork's mail. TICKWORK_MAIL_FROM does.",
    "TZ": "TZ reaches the commands, but does not move their schedules. CRON_TZ does that.",
    "CRON_TZ": "CRON_TZ sets the zone of the jobs below, as in cronie. Debian's cron ignores it: "
    "if this ran on Debian or Ubuntu, take the line out to keep their times.",
    "LOGNAME": "A crontab may not change LOGNAME, so this was left out.",
    "RANDOM_DELAY": "RANDOM_DELAY does not delay the tasks. Their `jitter` could.",
}


def about_crontab(crontab: Crontab) -> Iterator[Note]:
    explained: set[str] = set()
    for variable in crontab.variables:
        takes_effect = variable.name != "MAILTO" or addresses_among(variable.value)
        if variable.value and takes_effect and variable.name in ABOUT_VARIABLES.keys() - explained:
            explained.add(variable.name)
            yield Note(variable.line, ABOUT_VARIABLES[variable.name])
        yield from (Note(variable.line, text) for text in _about_value(variable))
    if disabled := crontab.commented_out:
        lines = ", ".join(map(str, disabled[:LINES_NAMED])) + ", …" * (len(disabled) > LINES_NAMED)
        yield Note(None, f"Left out {count_of(len(disabled), 'commented-out job')}: line {lines}.")


def _about_value(variable: Variable) -> Iterator[str]:
    if found := re.search(r"\$\{?[A-Za-z_]\w{0,40}\}?|\$\(|(?:^|(?<=:))~(?=/)", variable.value):
        yield f"Cron expands nothing in a value, so {found[0]} stays as it is in {variable.name}."
    if variable.name == "MAILTO" and (unmailed := _unmailed(variable.value)):
        yield (
            f"No mail goes to {unmailed[0][:64]!r}, as Tickwork does not reach a node's own "
            f"mailboxes. List up to {MOST_RECIPIENTS} full addresses, such as "
            "ops@example.com, with commas between."
        )
    if variable.value and (
        _NAMES_A_PASSWORD.search(variable.name) or _LOGIN.search(variable.value)
    ):
        yield (
            f"{variable.name} looks like a password. Every member of the project can read a task's "
            "variables, and logs do not mask them: take it out, and give the tasks a secret."
        )
    if re.search(r"\s#", variable.value):
        yield f"The # starts no comment here: it is part of the value of {variable.name}."
    if variable.value.endswith((" ", "\t")):
        yield f"{variable.name} keeps its trailing blanks, as in cronie. Debian's cron drops them."


def _unmailed(mailto: str) -> list[str]:
    mailed = {"", *addresses_among(mailto)}
    return [each for each in map(str.strip, mailto.split(",")) if each not in mailed]


def about_job(job: Job, timezone: str, now: datetime) -> Iterator[str]:
    if job.cron is None:
        yield (
            "@reboot became `on: [boot]`: it runs once its node has joined after a boot. If it "
            "starts something that never ends, make that a service instead."
        )
    else:
        yield from _about_fields(job.schedule, job.cron)
        yield from _about_clock_change(job.cron, timezone, now)
    if job.stdin and _is_cut_short(job.command):
        yield (
            f"As under cron, a % cuts the command short after {job.command[-30:]!r}, and the rest "
            "is its input. That is probably a mistake: write \\% for a percent sign."
        )
    if len(job.command) > DEBIAN_COMMAND_LIMIT:
        yield "Cron refuses or cuts a command this long, but Tickwork runs all of it."
    yield from (text for found, text in ABOUT_COMMANDS.items() if re.search(found, job.command))


def _is_cut_short(command: str) -> bool:
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return True
    unclosed = command.count("(") > command.count(")") or command.count("`") % 2 == 1
    return unclosed or re.search(r"\+$|\bdate\s+\+\S*$|://\S*$", command[-200:]) is not None


def _about_fields(schedule: str, cron: str) -> Iterator[str]:
    if "~" in schedule:
        yield f"cronie picks a time for ~ at random. The task keeps to one: {cron}."
    if cron.startswith("@"):
        return
    texts = cron.split()
    for text, field in zip(texts, FIELDS, strict=True):
        for item in field.items(text):
            if not _is_plain_cron(item, field.names):
                yield (
                    f"Cron refuses {item} as a {field.name}, or reads it in another way than "
                    "Tickwork. Check the next times."
                )
            elif item.startswith("*/") and int(item[2:]) > field.highest - field.lowest:
                yield (
                    f"A step starts again when its field does, so as under cron {item} means only "
                    f"{field.name} {field.lowest}. For a true period, use `every`."
                )
    if texts[2][0] not in "*?" and texts[4][0] not in "*?":
        yield "As under cron, it runs when either the day of month or the day of week matches."


def _is_plain_cron(item: str, names: Mapping[str, int]) -> bool:
    def number(word: str) -> int | None:
        return int(word) if word.isdigit() else names.get(word.upper())

    if item.startswith("*") or number(item) is not None:
        return True
    first, _, last = item.partition("/")[0].partition("-")
    low, high = number(first), number(last)
    return low is not None and high is not None and low <= high


def _about_clock_change(cron: str, timezone: str, now: datetime) -> Iterator[str]:
    on_the_wall = Cron(cron)
    if cron.lower() == "@hourly" or "*" in [text[0] for text in cron.split()[:2]]:
        return  # It follows elapsed time.
    for change in _changes(timezone, now):
        if change.touches(on_the_wall):
            yield f"{change.describe()} {change.effect_on_cron(Cron(cron, timezone), on_the_wall)}"


@lru_cache(maxsize=16)  # A crontab's jobs share them, and finding one takes a while.
def _changes(timezone: str, now: datetime) -> list[ClockChange]:
    first = next_change(load_zone(timezone), now)
    second = first and next_change(load_zone(timezone), first.at)
    return [change for change in (first, second) if change]
