"""Where packages come from. Neither installer reads the other's settings, so both get these."""

from __future__ import annotations

import configparser
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from .inputs import Inputs
from .logins import Logins, escaped

_PIPS_FILES = (
    "/etc/xdg/pip/pip.conf",
    "/etc/pip.conf",
    "~/.pip/pip.conf",
    "~/.config/pip/pip.conf",
)


class Indexes:
    """The machine's and the task's settings, to which the bundle's files then add."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.logins = Logins(inputs.expand)
        settings, env = _pips_settings(), os.environ
        self.main = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL") or ""
        self.main = self.main or settings.get("index-url", "")
        of_uv = f"{env.get('UV_INDEX', '')} {env.get('UV_EXTRA_INDEX_URL', '')}"
        self.extra = escaped(f"{of_uv} {settings.get('extra-index-url', '')}").split()
        self.links: list[str] = []
        links = [*env.get("UV_FIND_LINKS", "").split(","), *settings.get("find-links", "").split()]
        for link in links:
            self.add_links(link, inputs.source)
        self.trusted = env.get("UV_INSECURE_HOST", "").split()
        self.trusted += settings.get("trusted-host", "").split()
        self.is_off = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
        self.certificates = settings.get("cert") or env.get("SSL_CERT_FILE") or _own_certificates()

    def add_links(self, link: str, folder: Path) -> None:
        """As pip does, this passes by a folder that does not exist."""
        if link.startswith(("http://", "https://")):
            self.links.append(link)
        elif link:
            name = unquote(urlsplit(link).path) if link.startswith("file:") else link
            path = folder / name if (folder / name).exists() else self._inputs.source / name
            self._inputs.add_file(path)
            self.links += [path.resolve().as_uri()] if path.exists() else []

    def add_those_of(self, pyproject: dict[str, Any]) -> None:
        """With the logins that uv and Poetry take from variables."""
        uv, poetry = (pyproject.get("tool", {}).get(name, {}) for name in ("uv", "poetry"))
        self.main = uv.get("index-url", self.main)
        self.extra += uv.get("extra-index-url", [])
        self.is_off |= uv.get("no-index", False)
        for link in uv.get("find-links", []):
            self.add_links(link, self._inputs.source)
        for index in uv.get("index", []):
            url = self._with_login(index["url"], "UV_INDEX", index.get("name", ""))
            if index.get("default"):
                self.main = url
            elif not index.get("explicit"):
                self.extra.append(url)
        for index in poetry.get("source", []):
            self._with_login(index.get("url", ""), "POETRY_HTTP_BASIC", index["name"])

    def add_links_named_in(self, pyproject: str) -> None:
        """uv reads these itself, but a change to such a folder must be noticed."""
        for listed in re.findall(r"^\s*find-links\s*=\s*\[([^\]]*)", pyproject, re.M):
            for link in re.findall(r"""["']([^"']+)["']""", listed):
                self.add_links(link, self._inputs.source)

    def add_locked(self, url: str) -> None:
        """A lock file's packages have hashes, so no index can pass off another for one of them."""
        if urlsplit(url).hostname != "pypi.org" and url not in self.extra:
            self.extra.append(url)

    def without_logins(self, urls: list[str]) -> list[str]:
        return [self.logins.take(url, is_expanded=True) for url in urls if url]

    def _with_login(self, url: str, prefix: str, name: str) -> str:
        stem = f"{prefix}_{re.sub('[^A-Z0-9]', '_', name.upper())}"
        user, password = (self._inputs.value_of(f"{stem}_{p}") for p in ("USERNAME", "PASSWORD"))
        if not (url and (user or password)):
            return url
        parts = urlsplit(url)
        host = self.logins.add(parts.netloc.rpartition("@")[2], user or "", password or "")
        return parts._replace(netloc=host).geturl()


def _pips_settings() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    settings: dict[str, str] = {}
    for name in () if chosen == os.devnull else (*_PIPS_FILES, chosen):
        file = configparser.RawConfigParser()
        with suppress(configparser.Error, UnicodeError):
            file.read(os.path.expanduser(name), "utf-8")  # noqa: PTH111 - It never raises.
        for section in filter(file.has_section, ("global", "install")):
            settings.update((key.replace("_", "-"), text) for key, text in file.items(section))
    for name, text in os.environ.items():
        if name.startswith("PIP_") and text:
            settings[name[4:].lower().replace("_", "-")] = text
    return settings


def _own_certificates() -> str:
    """The machine's, which a company's index may need. The installers carry only public ones."""
    with suppress(ImportError):
        import ssl

        return ssl.get_default_verify_paths().cafile or ""
    return ""
