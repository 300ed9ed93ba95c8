"""`${NAME}` in a definition stands for one of the run's variables.

Saving checks placeholders, and the runner and the routines fill them in, all with this module. So
it uses only the standard library.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
PLACEHOLDER = re.compile(rf"\$\$\{{|\$\{{(?P<name>{_NAME})(?::(?P<type>json|time))?\}}")
_TOKEN = re.compile(
    PLACEHOLDER.pattern
    + r"|\$\{\$\}"
    + rf"|\$\{{(?P<shell>{_NAME})(?=[-:#%/^,=?+])"  # Such as ${NAME:-default}.
    + r"|\$[0-9][a-z]?(?:\$[\w./=]+)+"  # A password hash, whose salt may look like a name.
    + rf"|(?<!\$)\$(?P<bare>{_NAME})"
)
_ESCAPES = {"$${": "${", "${$}": "$"}

# What the values may add to one attempt's definition. A few lines could else grow to gigabytes.
MAX_FILLED = 2 * 1024 * 1024

Token = re.Match[str]


class Unfillable(ValueError):
    """The run fails with this message."""


def tokens(text: str) -> Iterator[Token]:
    """Each mention of a variable. Its name is in the group `name`, `bare` or `shell`."""
    return (token for token in _TOKEN.finditer(text) if name_of(token))


def name_of(token: Token) -> str:
    return token["name"] or token["bare"] or token["shell"] or ""


def name_in_env(token: Token) -> str:
    """The name, if `env` fills this in. It also takes `$NAME`, in capitals."""
    return token["name"] or (token["bare"] if (token["bare"] or "").isupper() else "")


def escape(text: str, *, bare: bool = True) -> str:
    """What to write in order to get this text. Without `bare`, `$NAME` is left as it is."""

    def escaped(token: Token) -> str:
        if token[0].startswith(("${", "$$")):
            return f"${token[0]}"
        return "${$}" + token["bare"] if bare and name_in_env(token) else token[0]

    return _TOKEN.sub(escaped, text)


def look_up(name: str, variables: Mapping[str, str]) -> str:
    if name in variables:
        return variables[name]
    advice = "" if name.startswith("TICKWORK_") else ". A secret must be listed in `secrets`"
    raise Unfillable(f"This run has no variable {name}{advice}")


class Filler:
    """Each text is filled in one pass, so a value that looks like a placeholder stays as it is."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = dict(variables)
        self._room = MAX_FILLED

    def fill(self, text: str, quote: Callable[[str], str] = str) -> str:
        return _TOKEN.sub(lambda token: self._replacement(token, quote), text)

    def fill_env(self, env: Mapping[str, str]) -> dict[str, str]:
        """Fill in a definition's `env`, and add it to the variables."""
        for name in env_order(env):
            self._variables[name] = self._env_value(name, env[name])
        return {name: self._variables[name] for name in env}

    def _replacement(self, token: Token, quote: Callable[[str], str] = str) -> str:
        if token["type"]:
            raise Unfillable(f"{token[0]} must be a whole value, in JSON data or in `bind`")
        if token["name"]:
            return quote(self._value(token["name"]))
        return _ESCAPES.get(token[0], token[0])

    def _env_value(self, own_name: str, text: str) -> str:
        if not self._variables.get(own_name):
            text = _without(own_name, text)

        def replacement(token: Token) -> str:
            name = token["bare"] and name_in_env(token)
            # Without braces, an unknown name may be part of a password.
            if name and (name in self._variables or is_plainly_a_variable(token)):
                return self._value(name)
            return self._replacement(token)

        return _TOKEN.sub(replacement, text)

    def _value(self, name: str) -> str:
        value = look_up(name, self._variables)
        self._room -= len(value)
        if self._room < 0:
            raise Unfillable(f"The placeholders add more than {MAX_FILLED:,} characters")
        return value


def is_plainly_a_variable(token: Token) -> bool:
    """Whether a `$NAME` is one of Tickwork's, or begins a path or an item in a list of paths."""
    before = token.string[max(token.start() - 1, 0) : token.start()]
    after = token.string[token.end() : token.end() + 1]
    is_path = before + after in ("/", ":", ":/", "::")
    return is_path or token["bare"].startswith("TICKWORK_")


def env_order(env: Mapping[str, str]) -> list[str]:
    """The names, each after those that its value uses. Its own name means its earlier value."""
    uses = {
        name: {used for token in tokens(text) if (used := name_in_env(token)) in env} - {name}
        for name, text in env.items()
    }
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        circle = " -> ".join(error.args[1][:10])
        raise Unfillable(f"These variables are made from each other: {circle}") from None


def extend(earlier: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """One `env` on top of another, as a step's is on its workflow's. Nothing is filled in yet."""
    merged = {**earlier, **env}
    for name in env.keys() & earlier.keys():
        first, *rest = _around(name, env[name])
        # Past this it is refused anyway, so it need not be built.
        del rest[MAX_FILLED // 16 // (len(earlier[name]) + 1) + 1 :]
        merged[name] = _joined([first, *(part for end in rest for part in (earlier[name], end))])
    return merged


def _around(name: str, text: str) -> list[str]:
    """The parts of an `env` value between its uses of this variable."""
    uses = [token for token in tokens(text) if name_in_env(token) == name]
    starts, ends = [0, *(use.end() for use in uses)], [*(use.start() for use in uses), len(text)]
    return [text[start:end] for start, end in zip(starts, ends)]


def _without(name: str, text: str) -> str:
    """For a variable with no earlier value. An empty item of a path would mean the folder `.`."""
    parts = _around(name, text)
    if len(parts) > 1 and not parts[0]:
        parts[1] = parts[1].removeprefix(":")
    for index in range(len(parts) - 1):
        if parts[index + 1][:1] in ("", ":"):
            parts[index] = parts[index].removesuffix(":")
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    """Join texts so that no placeholder forms, or changes, where two of them meet."""
    parts = [part for part in parts if part]
    for index, (part, following) in enumerate(zip(parts, parts[1:])):
        last = max(tokens(part), key=lambda token: token.end(), default=None)
        if last and last.end() == len(part) and name_in_env(last) and following[0] not in ":/ ":
            parts[index] = f"{part[: last.start()]}${{{name_of(last)}}}"
        elif part.endswith("$"):
            stem = part.rstrip("$")
            parts[index] = stem + "${$}" * (len(part) - len(stem))
    return "".join(parts)
