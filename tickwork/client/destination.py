"""Where requests go, and as whom."""

import os
import re
from urllib.parse import urlsplit

from tickwork.client import local
from tickwork.client.errors import BadSetting, Unreachable
from tickwork.client.local import Server
from tickwork.common import data_folder


class Destination:
    def __init__(self, url: str | None, token: str | None) -> None:
        self._url = _checked_url((url or os.environ.get("TICKWORK_URL", "")).strip())
        self._token = _checked_token((token or os.environ.get("TICKWORK_TOKEN", "")).strip())
        self._home = data_folder.path()

    @property
    def is_local(self) -> bool:
        """Whether the local `up` gives the address or the token."""
        return not (self._url and self._token)

    def find(self) -> Server:
        """Ask before every request: the local `up` may have ended, or moved to another port."""
        if not self.is_local:
            return Server(self._url, self._token)
        up = local.running(self._home)
        if up and self._url in ("", up.url):
            return Server(up.url, self._token or up.token)
        last = local.last_announced(self._home)
        if self._url and not (last and last.url == self._url):
            raise BadSetting(
                f"Set TICKWORK_TOKEN to a token for {self._url}. "
                "Make one there with: tickwork token create NAME --superuser"
            )
        raise Unreachable(
            f"No `tickwork up` is running on the data folder {self._home}. Start it, "
            "or name a server with TICKWORK_URL and TICKWORK_TOKEN."
        )


def _checked_url(text: str) -> str:
    if not text:
        return ""
    try:
        url = urlsplit(text)
        is_plain = text.isprintable() and not re.search(r"[@?# ]", text)
        if is_plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return text.rstrip("/").removesuffix("/api/v1")
    except ValueError:
        pass
    # The value is left out because it may hold a password.
    raise BadSetting("TICKWORK_URL must look like https://tickwork.example.com or http://host:8000")


def _checked_token(text: str) -> str:
    if not re.fullmatch(r"[!-~]*", text):
        raise BadSetting("TICKWORK_TOKEN must be one word of ASCII characters, such as tw_…")
    return text
