"""The fields of a delivery's JSON, which filter it and fill parameters. They stay data."""

import json
import re
from fnmatch import fnmatchcase
from functools import cached_property
from urllib.parse import unquote_to_bytes

from tickwork.common.errors import Invalid
from tickwork.spec import params
from tickwork.spec.on import Webhook

_FORM = b"payload="  # GitHub's other content type.


class Payload:
    """The body is read only if a field is asked for, which may raise `Invalid`."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    @cached_property
    def _data(self) -> object:
        text = self._body
        if text.startswith(_FORM):
            text = unquote_to_bytes(text[len(_FORM) :].partition(b"&")[0].replace(b"+", b" "))
        try:
            # Numbers stay as they are written, so 1.10 does not become 1.1.
            return json.loads(text, parse_int=str, parse_float=str) if text.strip() else None
        except (ValueError, RecursionError) as error:
            why = error if isinstance(error, json.JSONDecodeError) else "it cannot be read"
            raise Invalid(
                {"body": f"The task reads fields, and this is not JSON: {why}."}
            ) from None

    def _field(self, path: str) -> object:
        value = self._data
        for name in path.split("."):
            if isinstance(value, list) and name.isascii() and name.isdigit():
                value = value[int(name)] if int(name) < len(value) else None
            else:
                value = value.get(name) if isinstance(value, dict) else None
        return value

    def why_filtered(self, hook: Webhook) -> str:
        """Empty if it passes."""
        for path, choices in hook.filter.items():
            if not isinstance(value := self._field(path), str | bool):
                return f"it has no value for {path}"
            text, wanted = params.as_text(value), list(map(params.as_text, choices))
            if not any(fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", each)) for each in wanted):
                return f"its {path} is {text[:100]!r}, not {' or '.join(wanted)}"
        return ""

    def values(self, hook: Webhook) -> dict[str, params.Plain]:
        """A field that is missing or null leaves its parameter to its default."""
        found = {}
        for name, path in hook.params.items():
            if (value := self._field(path)) is not None:
                try:
                    found[name] = params.require_plain(value)
                    params.as_text(found[name]).encode()
                except ValueError as error:
                    why = "It is not Unicode." if isinstance(error, UnicodeError) else error
                    raise Invalid({"params": f"{path} cannot fill {name}. {why}"}) from None
        return found
