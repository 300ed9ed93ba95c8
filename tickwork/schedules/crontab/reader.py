"""Reads a crontab from the top. Every line is a job, a variable, a comment, blank or an error."""

import re

from tickwork.schedules.crontab import lines, wrapping
from tickwork.schedules.crontab.entries import BadLine, Crontab, Job, Note, Variable
from tickwork.schedules.crontab.text import UNREADABLE, lines_of
from tickwork.schedules.errors import ScheduleError
from tickwork.schedules.zones import load_zone

MAX_LINE = 10_000
# Every job holds a copy of them.
MAX_VARIABLES = 200
MAX_VARIABLES_TEXT = 20_000
NOT_TEXT = "The line is not UTF-8 text. Retype its special characters, or save the file as UTF-8."
# The legends that distributions put above the first job, and the heading of a spool file.
BOILERPLATE = re.compile(
    r"m(in(ute)?)?\s+h(our)?\s+d|(\*\s+){5}(user-name|<?command)|\(Cron version|\|\s+\|", re.I
)


def read_crontab(text: str, *, system: bool = False) -> Crontab:
    """With `system`, a user's name follows each schedule."""
    reader = _Reader(system)
    previous = ""
    for number, line in enumerate(lines_of(text), 1):
        try:
            reader.read(number, line)
        except BadLine as error:
            hint = " A backslash does not continue the line above." * previous.endswith("\\")
            reader.crontab.errors.append(Note(number, f"{error}{hint}"))
        previous = line
    return reader.crontab


class _Reader:
    def __init__(self, system: bool) -> None:
        self.crontab = Crontab()
        self._system = system
        self._env: dict[str, str] = {}
        self._comments: list[str] = []
        self._bad_zone_line: int | None = None
        self._unreadable_variables: dict[str, int] = {}  # The line of each.

    def read(self, number: int, line: str) -> None:
        if line.startswith("#"):
            self._comment(number, line[:MAX_LINE].strip("# \t"))
            return
        comment, self._comments = "\n".join(self._comments).strip(), []
        if not line.strip():
            return
        if len(line) > MAX_LINE:
            raise BadLine(f"The line is longer than {MAX_LINE:,} characters.")
        if "\0" in line:
            raise BadLine("The line holds a NUL character. Is this a text file?")
        if "\r" in line:
            raise BadLine("There is a carriage return inside the line. Make it two lines.")
        if variable := lines.read_variable(line):
            self._set(Variable(number, *variable))
        else:
            self._job(number, line, comment)

    def _comment(self, number: int, text: str) -> None:
        if BOILERPLATE.match(text) or re.match(r"[A-Z_][A-Z0-9_]*=", text):
            self._comments = []
        elif _is_job(text):
            self.crontab.commented_out.append(number)
            self._comments = []  # They were about that job.
        elif text.strip("-=*_ "):
            self._comments.append(text.replace("\0", ""))

    def _set(self, variable: Variable) -> None:
        if UNREADABLE in variable.name + variable.value:
            self._unreadable_variables[variable.name] = variable.line
            raise BadLine(NOT_TEXT)
        self._unreadable_variables.pop(variable.name, None)
        env = self._env | {variable.name: variable.value}
        if len(env) > MAX_VARIABLES:
            raise BadLine(f"A crontab may set at most {MAX_VARIABLES} variables.")
        if sum(len(name) + len(value) for name, value in env.items()) > MAX_VARIABLES_TEXT:
            raise BadLine(f"The variables take more than {MAX_VARIABLES_TEXT:,} characters.")
        if variable.name == "CRON_TZ":
            try:
                load_zone(variable.value or "UTC")
            except ScheduleError as error:
                self._bad_zone_line = variable.line
                raise BadLine(f"CRON_TZ: {error}") from None
            self._bad_zone_line = None
        self._env = env
        self.crontab.variables.append(variable)

    def _job(self, number: int, line: str, comment: str) -> None:
        if UNREADABLE in line:
            raise BadLine(NOT_TEXT)
        if wrapping.is_altered(line):
            raise BadLine("Its wrapper was edited. Put the plain command back in its place.")
        schedule, cron, rest = lines.read_schedule(wrapping.unwrap(line))
        user, rest = lines.read_user(rest) if self._system else (None, rest)
        if user and not rest:
            raise BadLine(f"No command follows the user {user[:64]}.")
        command, stdin = lines.read_command(rest)
        if cron and self._bad_zone_line:
            raise BadLine(f"Its time zone, set on line {self._bad_zone_line}, is unknown.")
        if unreadable := min(self._unreadable_variables.values(), default=None):
            raise BadLine(f"One of its variables, set on line {unreadable}, is not UTF-8 text.")
        is_quiet = bool(lines.ONLY_FAILURES.match(rest))
        job = Job(number, schedule, cron, user, command, stdin, self._env, comment, is_quiet)
        self.crontab.jobs.append(job)


def _is_job(text: str) -> bool:
    try:
        return bool(lines.read_schedule(text)[2])
    except BadLine:
        return False
