"""How a value is written into its place, and so the forms in which a secret may come back."""

import html
import json
import re
from collections.abc import Callable, Iterable
from urllib.parse import quote, unquote

_PASSWORD = re.compile(r"://[^:/]*:([^@]+)@|[?&;](?:password|passwd|pwd)=([^&;]+)", re.IGNORECASE)


def for_url(text: str) -> str:
    return quote(text, safe="")


def for_json_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def for_body(content_type: str) -> Callable[[str], str]:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == "application/x-www-form-urlencoded":
        return for_url
    if media_type.endswith("json"):
        return for_json_string
    return html.escape if media_type.endswith(("xml", "html")) else str


def forms_of(secrets: Iterable[str]) -> list[str]:
    """Each secret, the password in it if it is a URL, and the escaped forms of both."""
    plain = set(secrets)
    passwords = {found[1] or found[2] for text in plain for found in _PASSWORD.finditer(text)}
    plain |= passwords | set(map(unquote, passwords))
    escapes: list[Callable[[str], str]] = [str, for_url, for_json_string, html.escape]
    return sorted({escape(text) for text in plain for escape in escapes})
