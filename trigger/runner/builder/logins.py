"""Taking passwords out of URLs, which pip and git would show in their children's arguments.

The installer finds them in a netrc file that exists only in this process's memory.
"""

from __future__ import annotations

import base64
import ctypes
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from .errors import Failure

_HOST = r"[\w.-]+(?:\.\w+|:\d+)(?:[/\s]|$)"
# A password may hold an `@` or a `/` that nobody has escaped, and a path may hold an `@`.
_LOGIN = re.compile(
    r"(?P<scheme>(?P<git>git\+)?https?://)"
    rf"(?P<login>[^/\s]+(?=@(?:{_HOST}|\$))|[^/\s:]+:(?!\d+/)\S+?(?=@{_HOST})|[^/\s]+)"
    r"@(?P<host>[^/@\s]+)"
)
_PLAIN = re.compile(r"""[^\s"'\\#][^\s"'\\]*""")


class Logins:
    def __init__(self, expand: Callable[[str], str]) -> None:
        self.may_stay_in_urls = False  # uv starts no child with an index's URL.
        self._expand = expand
        self._of_hosts: dict[str, tuple[str, str]] = {}
        self._of_git: dict[str, str] = {}
        self._variables: dict[str, str] = {}

    def take(self, text: str, *, is_expanded: bool = False) -> str:
        """The text without the logins of its URLs."""
        text = escaped(text) if is_expanded else text

        def without_login(found: re.Match[str]) -> str:
            login, host = found["login"], found["host"]
            if not is_expanded:
                login, host = self._expand(login), self._expand(host)
            user, _, password = map(unquote, login.partition(":"))
            if found["git"]:
                path = re.split(r"[@#\s]", text[found.end() :])[0]
                self._of_git[f"{found['scheme'][4:]}{host}{path}"] = f"{user}:{password}"
                return found["scheme"] + host
            return found["scheme"] + self.add(host, user, password)

        return _LOGIN.sub(without_login, text)

    def take_from_variable(self, name: str, value: str) -> None:
        self._variables[name] = self.take(value, is_expanded=True)

    def add(self, host: str, user: str, password: str) -> str:
        """Return what stands for the host in a URL."""
        name, login = re.sub(r":\d+$", "", host).lower(), (user, password)
        is_plain = all(map(_PLAIN.fullmatch, login))
        can_quote = sys.version_info >= (3, 11) and not self.may_stay_in_urls
        if (is_plain or can_quote) and self._of_hosts.setdefault(name, login) == login:
            return host
        if self.may_stay_in_urls:
            return f"{quote(user, safe='')}:{quote(password, safe='')}@{host}"
        what = "two logins" if name in self._of_hosts else "an empty password, quotes or spaces"
        raise Failure(f"pip cannot safely be given {what} for {name}. Install uv on this node")

    def variables(self) -> dict[str, str]:
        found = dict(self._variables)
        if self._of_hosts:
            found["NETRC"] = self._netrc()
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for number, (url, login) in enumerate(self._of_git.items(), count):
            header = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
            found[f"GIT_CONFIG_KEY_{number}"] = f"http.{url}.extraHeader"
            found[f"GIT_CONFIG_VALUE_{number}"] = header
            found["GIT_CONFIG_COUNT"] = str(number + 1)
        return found

    def _netrc(self) -> str:
        own = b""
        with suppress(OSError, RuntimeError):
            own = Path(os.environ.get("NETRC", "~/.netrc")).expanduser().read_bytes()
        lines = "".join(
            f"\nmachine {host} login {_word(user)} password {_word(password)}\n"
            for host, (user, password) in self._of_hosts.items()
        )
        descriptor = ctypes.CDLL(None).memfd_create(b"netrc", 0)  # Some Pythons lack the call.
        os.write(descriptor, own + lines.encode())
        return f"/proc/{os.getpid()}/fd/{descriptor}"


def escaped(text: str) -> str:
    """A variable's value that stands as a URL's password may hold any character."""
    for value in sorted(os.environ.values(), key=len, reverse=True):
        text = text.replace(f":{value}@", f":{quote(value, safe='%')}@")
    return text


def _word(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'
