"""How a value is written into its place. `secret_forms` masks each of these forms."""

import html
import json
from collections.abc import Callable
from urllib.parse import quote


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
