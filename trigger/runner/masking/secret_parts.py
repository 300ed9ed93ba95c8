"""Which parts of a secret are secret by themselves, and which are ordinary text.

A part is masked wherever it stands, and an output that holds one fails its run. So `5432` and
`service_account` must not count. docs/guides/secrets.md states the rule for users.
"""

import json
import re
from collections.abc import Iterator

_SHORTEST_PASSWORD = 6
_SHORTEST_TEXT = 8  # Of a part that nothing marks as a password.
_SHORTEST_TOKEN = 16  # Of a URL's user name, which may be a token.
_DEEPEST = 32
_PASSWORD_KEY = "pass(?:word|wd|phrase)?|pwd|secret|token|key|auth|credential|sig(?:nature)?|pin"
_NAMES_A_PASSWORD = re.compile(rf"(?:{_PASSWORD_KEY})s?$", re.IGNORECASE)
_NAMES_A_SETTING = re.compile(
    r"(?:type|kind|engine|driver|mode|version|env|environment|host|server|domain|port|region|zone"
    r"|user|name|database|schema|bucket|project|project_?id|scope)s?$",
    re.IGNORECASE,
)
_DEFAULT_PASSWORDS = frozenset(
    ("changeme", "default", "example", "mariadb", "password", "postgres", "rabbitmq", "secret")
)
_ORDINARY = re.compile(r"[A-Z]?[a-z]{1,11}|\d{4}-\d\d-\d\d|-----(?:BEGIN|END) [A-Z0-9 ]+-----")

# A password that was not percent-encoded may hold an @ or a /, so both readings count.
_LOGINS = [
    re.compile(rf"(?:://|^(?![\w+.:-]{{1,64}}://))([^:/\s\"']{{0,256}}):({password})@")
    for password in (r"[^@\n]{1,256}", r"[^/\s]{1,4096}")
]
_URL_USER = re.compile(r"://([^:/@\s]{1,4096})(?::[^/@\s]{0,4096})?@")
_USER = re.compile(r"(?:://|(?:user(?:name| id)?|uid)\"? ?[=:] ?\"?)(\w+)", re.IGNORECASE)
_QUOTED = r"""'((?:\\.|[^'\\\n])+)'|"((?:\\.|[^"\\\n])+)"|\{((?:\}\}|[^}\n]){1,128})\}"""
# What ends a value depends on what stands before its key: a URL's query, an ODBC or JDBC string,
# libpq's words, or a line of an .env, INI or YAML file.
_ASSIGNMENTS = [
    re.compile(
        rf"{before}[\w.-]{{0,64}}?(?:{_PASSWORD_KEY}){equals}(?:{_QUOTED}|({bare}+))",
        re.IGNORECASE | re.MULTILINE,
    )
    for before, equals, bare in (
        ("[?&]", "=", r"[^&\s]"),
        ("(?:^|;) ?", " ?= ?", r"[^;\n]"),
        (r"(?<!\S)", "(?: ?= ?|: )", r"\S"),
    )
]


def parts_of(value: str) -> list[str]:
    """The passwords in a URL, a connection string or a file, and the strings of a JSON document."""
    users = set(_USER.findall(value))
    return [part.strip() for part in _parts(value, users, depth=0)]


def lines_of(value: str) -> list[str]:
    """Not those of a JSON document, whose strings are judged one by one."""
    if _as_json(value) is not None:
        return []
    return [line for line in map(str.strip, value.splitlines()) if _is_unusual(line)]


def _parts(text: str, users: set[str], depth: int) -> Iterator[str]:
    from urllib.parse import unquote, unquote_plus  # Late, to spare an idle runner's memory.

    if (document := _as_json(text)) is not None:
        yield from _json_parts(document, "", users, depth)
        return
    for pattern in _LOGINS:
        for user, password in pattern.findall(text):
            if _is_password(password, users):
                yield from (password, unquote(password))
            else:
                yield f"{user}:{password}@"
    yield from (user for user in _URL_USER.findall(text) if _is_token(user))
    for pattern in _ASSIGNMENTS:
        for single, double, braced, bare in pattern.findall(text):
            written = single or double or braced or bare
            unescaped = re.sub(r"\\(.)", r"\1", single or double) or braced.replace("}}", "}")
            readings = (written, unescaped, unquote(bare), unquote_plus(bare))
            yield from (reading for reading in readings if _is_password(reading, users))


def _json_parts(item: object, key: str, users: set[str], depth: int) -> Iterator[str]:
    if depth > _DEEPEST:
        return
    if isinstance(item, dict):
        for inner_key, inner in item.items():
            yield from _json_parts(inner, inner_key, users, depth + 1)
    elif isinstance(item, list):
        for inner in item:
            yield from _json_parts(inner, key, users, depth + 1)
    elif isinstance(item, (str, int)):
        text = str(item).strip()
        if _NAMES_A_PASSWORD.search(key):
            if _is_password(text, users):
                yield text
        elif isinstance(item, str) and _is_unusual(text) and not _NAMES_A_SETTING.search(key):
            yield text
        yield from _parts(text, users, depth + 1)


def _as_json(text: str) -> object:
    try:
        return json.loads(text, strict=False) if text.startswith(("{", "[", '"')) else None
    except (ValueError, RecursionError):
        return None


def _is_password(text: str, users: set[str]) -> bool:
    from urllib.parse import unquote

    is_known = text.lower() in _DEFAULT_PASSWORDS or (text in users and not _is_unusual(text))
    return len(unquote(text).strip()) >= _SHORTEST_PASSWORD and not is_known


def _is_token(user: str) -> bool:
    return len(user) >= _SHORTEST_TOKEN and not re.fullmatch(r"[a-z_.-]+", user)


def _is_unusual(text: str) -> bool:
    return len(text) >= _SHORTEST_TEXT and not _ORDINARY.fullmatch(text)
