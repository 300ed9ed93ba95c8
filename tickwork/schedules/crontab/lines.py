"""The syntax of one line: a variable, or a schedule with its user and command."""

import re
import zlib

from tickwork.schedules import fields
from tickwork.schedules.crontab.entries import REBOOT, BadLine
from tickwork.schedules.errors import ScheduleError, quote
from tickwork.schedules.parser import parse

BLANKS = " \t"
FIELDS = (fields.MINUTE, fields.HOUR, fields.DAY_OF_MONTH, fields.MONTH, fields.DAY_OF_WEEK)
ASSIGNMENT = re.compile(r"""("[^"=]*"|'[^'=]*'|[^ \t="']+)[ \t]*=(.*)""", re.DOTALL)
DAY_NAME = "(?:SUN|MON|TUE|WED|THU|FRI|SAT)"
SIXTH_FIELD = re.compile(rf"(?:[0-9*?,/-]|{DAY_NAME})+|{DAY_NAME}(?:L|#[1-5])")
ONLY_FAILURES = re.compile(r"^-n[ \t]+")  # With this, cronie mails only about a failure.
USER_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@$-]*")


def read_variable(line: str) -> tuple[str, str] | None:
    """None if the line sets no variable. Nothing in a value is expanded, and # is plain text."""
    if not (match := ASSIGNMENT.fullmatch(line)):
        return None
    name, value = match[1].strip("\"'"), match[2].strip(BLANKS)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,254}", name):
        raise BadLine(f"{quote(name)} cannot name a variable. Use letters, digits and '_'.")
    if not value.startswith(('"', "'")):
        return name, value
    inside, closing, rest = value[1:].partition(value[0])
    if not closing:
        raise BadLine(f"The value of {name} has no closing quotation mark, so it is not set.")
    if rest:
        raise BadLine(f"Text follows the closing quotation mark, so {name} is not set.")
    return name, inside


def read_schedule(line: str) -> tuple[str, str | None, str]:
    """The schedule as written, its expression (None for @reboot), and the rest of the line."""
    line = re.sub(r"^-(?=[0-9*@~])", "", line)  # This keeps a job out of cronie's syslog.
    count = 1 if line.startswith("@") else len(FIELDS)
    words = re.split(r"[ \t]+", line, maxsplit=count)
    written, rest = [word for word in words[:count] if word], "".join(words[count:])
    schedule = " ".join(written)
    if not schedule.isprintable():
        odd = next(character for character in schedule if not character.isprintable())
        raise BadLine(f"The schedule holds U+{ord(odd):04X}, which is invisible. Type it again.")
    if schedule.lower() == REBOOT:
        return schedule, None, rest
    if not re.match(r"[0-9*@~]", line):
        raise BadLine(_neither_job_nor_variable(line))
    if len(written) < count or (count > 1 and re.match(r"[/$.]|~/", written[-1])):
        raise BadLine("A job needs five time fields before its command, and this has fewer.")
    try:
        cron = schedule if count == 1 else " ".join(_settled(written, seed=rest))
        parse(cron, None)
    except ScheduleError as error:
        mark = "" if str(error).endswith("?") else "."
        raise BadLine(f"Bad schedule: {error}{mark}") from None
    if count > 1 and SIXTH_FIELD.fullmatch(sixth := first_word(rest)[0]):
        raise BadLine(f"{quote(sixth)} looks like a sixth time field, but cron has only five.")
    return schedule, cron, rest


def _neither_job_nor_variable(line: str) -> str:
    if line.startswith(("export ", "export\t")):
        return "A crontab has no `export`, so this sets nothing. Write NAME=value."
    return f"{quote(line)} is neither a job, nor a variable, nor a comment."


def _settled(written: list[str], seed: str) -> list[str]:
    """cronie draws a number for `a~b` whenever it loads the file. Here the command picks it."""

    def settle(item: str, field: fields.Field) -> str:
        if not (match := re.fullmatch(r"([0-9A-Za-z]{0,9})~([0-9A-Za-z]{0,9})", item)):
            return item
        choices = field.expand(f"{match[1] or field.lowest}-{match[2] or field.highest}")
        return str(choices[zlib.crc32(ascii((field.name, seed)).encode()) % len(choices)])

    return [
        ",".join(settle(item, field) for item in text.split(","))
        for text, field in zip(written, FIELDS, strict=True)
    ]


def first_word(text: str) -> tuple[str, str]:
    word, *rest = re.split(r"[ \t]+", text, maxsplit=1)
    return word, "".join(rest)


def read_user(text: str) -> tuple[str, str]:
    user, rest = first_word(text)
    if user and not USER_NAME.fullmatch(user):
        raise BadLine(f"A system crontab needs a user after the schedule, not {quote(user)}.")
    return user, rest


def start_of_input(text: str) -> int:
    """Where its first unescaped % is, or else its end."""
    return next((each.start() for each in re.finditer(r"\\.|%", text) if each[0] == "%"), len(text))


def read_command(text: str) -> tuple[str, str | None]:
    """The command, and the standard input that follows its first unescaped %."""
    text = ONLY_FAILURES.sub("", text)
    cut = start_of_input(text)
    command, given = text[:cut], text[cut + 1 :]
    trimmed = command.rstrip(BLANKS)
    if not trimmed:
        raise BadLine("There is no command.")
    command = command if trimmed.endswith("\\") else trimmed  # That blank may be escaped.
    stdin = re.sub(r"(?<!\\)%", "\n", given).replace("\\%", "%")
    return command.replace("\\%", "%"), stdin.removesuffix("\n") + "\n" if stdin else None
