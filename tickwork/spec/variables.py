"""What saving checks about a run's variables, and about the placeholders that stand for them."""

import re
from collections.abc import Collection, Iterator

from tickwork.common import placeholders
from tickwork.common.placeholders import Token, Unfillable, name_of, tokens
from tickwork.schedules.errors import closest
from tickwork.spec import params
from tickwork.spec.run_options import Job, Problems, RunOptions
from tickwork.spec.values import MAX_ARGUMENT

INPUT_PREFIX = "TICKWORK_INPUT_"
SET_BY_TICKWORK = frozenset(
    f"TICKWORK_{name}"
    for name in (
        *("TASK", "RUN_ID", "NODE", "ATTEMPT", "FENCE", "PARENT_RUN_ID", "STEP"),
        *("DUE_AT", "DUE_DATE", "DUE_LOCAL", "TIMEZONE", "BROADCAST_INDEX", "BROADCAST_TOTAL"),
        *("EVENT", "EVENT_COUNT", "EVENT_TASK", "EVENT_RUN_ID", "EVENT_STATE", "EVENT_BODY"),
        *("EVENT_DELIVERY", "EVENT_TYPE", "EVENT_FILE", "EVENT_NODE"),
        *("ITEM", "ITEM_INDEX"),
        *("CONTROL", "PAUSE_FILE", "OUTPUT", "TREE", "BUNDLE"),
    )
)
_OF_THE_CLIENT = ("TICKWORK_URL", "TICKWORK_TOKEN", "TICKWORK_PROJECT")  # From an --env-file.
_STANDARD = ("PATH", "HOME", "USER", "LOGNAME")
# A command that ends in a shell with no script, which then executes its standard input.
_SHELL_ALONE = re.compile(r"(?<![^\s/])(ba|da|k|z)?sh( -[a-z]+){0,5}\s*\Z")


def shadowed(own: RunOptions, secrets: Collection[str]) -> Problems:
    """The variables of `env` that would never arrive."""
    for name in own.env:
        if name in secrets:
            yield "env", f"{name} is in `secrets` too, which would win. Leave one of them out."
        elif name.startswith(params.PREFIX):
            yield "env", f"{name} is a parameter's variable. Give a default in `params` instead."
        elif name in SET_BY_TICKWORK or name.startswith(INPUT_PREFIX):
            yield "env", f"Tickwork sets {name} itself. Choose another name."


class Scope:
    """The variables that a job is known to have. A node's --env-file may add any other.

    `shared` are its project's, or None where the project is not known.
    """

    def __init__(
        self, job: Job, declared: Collection[str], shared: Collection[str] | None = None
    ) -> None:
        self._job = job
        self._knows_project = shared is not None
        self._params = {name: params.PREFIX + name.upper() for name in declared}
        self._own = {*(shared or ()), *job.env, *job.secrets}

    def problems(self) -> Problems:
        job = self._job
        for field, text, may_have_type in self._filled_texts():
            for token in tokens(text):
                if problem := self._problem_of(token, field, may_have_type):
                    yield field, problem
        for name in (name for name, text in job.env.items() if len(text) > MAX_ARGUMENT):
            yield "env", f"With what it extends, {name} has over {MAX_ARGUMENT:,} characters."
        for field, data, advice in self._unfilled_texts():
            yield from ((field, problem) for problem in self.unfilled(data, advice))
        try:
            secret = self._holding_secrets()
        except Unfillable as error:
            yield "env", f"{error}."
            return
        for name in (token["name"] for word in job.args for token in tokens(word)):
            if name in secret:
                seen = f"{name} holds a secret, and every user of a node can see arguments"
                yield "args", f"{seen}. Let the script read the variable, or give it in `stdin`."

    def unfilled(self, data: object, advice: str) -> Iterator[str]:
        """For a place that is never filled in."""
        for token in (token for text in _texts(data) for token in tokens(text)):
            name = name_of(token)
            is_familiar = not token["bare"] and (name in _STANDARD or name in self._params)
            if is_familiar or self._is_known(name):
                yield f"${{{name}}} is not filled in here. {advice}"

    def _filled_texts(self) -> Iterator[tuple[str, str, bool]]:
        """Each with its field, and whether it is a whole value of JSON data."""
        job = self._job
        texts: dict[str, object] = {f: getattr(job, f) for f in ("args", "env", "stdin", "workdir")}
        if job.http:
            body = job.http.body if isinstance(job.http.body, str) else None
            texts["http"] = [job.http.url, job.http.headers, body]
        for field, value in texts.items():
            yield from ((field, text, False) for text in _texts(value))
        for field, value in self._json_data().items():
            yield from ((field, text, True) for text in _texts(value))

    def _json_data(self) -> dict[str, object]:
        job = self._job
        return {
            "http": job.http.body if job.http and not isinstance(job.http.body, str) else None,
            "sql": job.sql and job.sql.bind,
            "celery": job.celery and [job.celery.args, job.celery.kwargs],
        }

    def _unfilled_texts(self) -> Iterator[tuple[str, object, str]]:
        job, program = self._job, "Name the program itself, or put its folder in `env`'s PATH."
        yield "shell", job.shell, program
        if " -c " not in (job.interpreter or ""):  # There a shell fills it in.
            yield "interpreter", job.interpreter, f"Put it in `args`, or in a `command`. {program}"
        if job.sql:
            yield "sql", job.sql.statements, "Write :name in the statement, and put it in `bind`."
        if job.celery:
            yield "celery", [job.celery.task, job.celery.queue], "Name the task and queue as such."
        for field, data in self._json_data().items():
            yield field, list(_keys(data)), "Only values have placeholders, and keys do not."

    def _problem_of(self, token: Token, field: str, may_have_type: bool) -> str:
        name = name_of(token)
        if field == "stdin" and _SHELL_ALONE.search(self._job.command or ""):
            if not token["name"]:
                return ""
            return f"The shell would execute the value of {name}. Write $${{{name}}} or ${name}."
        if token["name"] or (field == "env" and placeholders.name_in_env(token)):
            if token["type"] and not (may_have_type and token[0] == token.string):
                return f"{token[0]} must be a whole value, in JSON data or in `bind`."
            return self._why_absent(name) if token["name"] or self._is_known(name) else ""
        if token["bare"] and self._is_known(name):
            return f"Write ${{{name}}} to have it filled in, or ${{$}}{name} for this very text."
        if token["shell"] and (self._is_known(name) or name in _STANDARD):
            only = f"Only ${{{name}}} is filled in, with nothing after the name"
            return f"{only}. Write $${{ for a plain ${{."
        return ""

    def _why_absent(self, name: str) -> str:
        if name in self._own or name in SET_BY_TICKWORK or name in _OF_THE_CLIENT:
            return ""
        if self._knows_project and name in self._params and name not in _STANDARD:
            return f"Write the parameter {name} as ${{{self._params[name]}}}."
        is_input = name.startswith(INPUT_PREFIX) and name.isupper()
        if is_input or name in self._params.values() or not self._is_known(name):
            return ""
        return f"No run has the variable {name}.{self._advice(name.upper())}"

    def _advice(self, name: str) -> str:
        if name.startswith(INPUT_PREFIX):
            return f" Did you mean {name}?"
        is_param = name.startswith(params.PREFIX)
        prefix = params.PREFIX if is_param else "TICKWORK_"
        # Without their common start, by which any two would be alike.
        known = self._params.values() if is_param else SET_BY_TICKWORK
        ends = {each.removeprefix(prefix).lower() for each in known}
        if guess := closest(name.removeprefix(prefix).lower(), ends):
            return f" Did you mean {prefix}{guess.upper()}?"
        return " Each parameter must be in `params`." if is_param else ""

    def _is_known(self, name: str) -> bool:
        return name in self._own or name.upper().startswith("TICKWORK_")

    def _holding_secrets(self) -> set[str]:
        found, env = {*self._job.secrets, "TICKWORK_TOKEN"}, self._job.env
        for name in placeholders.env_order(env):
            if any(placeholders.name_in_env(token) in found for token in tokens(env[name])):
                found.add(name)
        return found


def _texts(data: object) -> Iterator[str]:
    """The strings in JSON data that could hold a placeholder."""
    if isinstance(data, str) and "$" in data:
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts(item)


def _keys(data: object) -> Iterator[str]:
    if isinstance(data, dict):
        yield from data
        data = list(data.values())
    for item in data if isinstance(data, list) else ():
        yield from _keys(item)


def input_variable(name: str) -> str:
    """The variable of an output, named alone or as STEP__NAME."""
    return INPUT_PREFIX + re.sub(r"[^A-Z0-9]", "_", name.upper())
