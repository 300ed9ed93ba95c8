"""The ways in which programs commonly print a secret, or a part of one."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator

from trigger.runner.masking.secret_parts import lines_of, parts_of

_SHORTEST_BASE64 = 7  # Fewer characters would turn up by chance in other data.
_MOST_ENCODED = 500  # Further parts are masked only as they stand, so that no start takes long.
_URL_SAFE = str.maketrans("+/", "-_", "=")
_HTML_SAFE_JSON = str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026"})
_DOUBLE_QUOTED = str.maketrans({character: "\\" + character for character in '"$\\`'})
_BACKSLASHED = str.maketrans(
    {character: "\\" + character for character in " !\"$&'()*,;<>?[\\]^`{|}"}
)
_DOLLAR_QUOTED = {code: f"\\{code:03o}" for code in (*range(32), *range(127, 160))} | {
    ord(character): "\\" + letter
    for character, letter in zip("\a\b\t\n\v\f\r\x1b'\\", "abtnvfrE'\\")
}
_DOLLAR_QUOTED_BYTES = {code: f"\\{code:03o}" for code in range(128, 256)} | _DOLLAR_QUOTED


def forms_of(values: Iterable[str]) -> set[str]:
    # Stripped, or a leading newline would hold back the end of every line.
    whole = [value.strip() for value in values if value.strip()]
    texts = list(dict.fromkeys(whole + [part for value in whole for part in parts_of(value)]))
    forms = {*texts, *(line for text in texts for line in lines_of(text))}
    for text in texts[:_MOST_ENCODED]:
        data = text.encode(errors="replace")
        forms.update(_shell_forms(text, data), _escaped_forms(text, data), _base64_forms(data))
        if (in_json := json.dumps(text)[1:-1]) != text:  # An encoded document that holds it.
            forms.update(_base64_forms(in_json.encode()))
    return forms - {""}


def _shell_forms(text: str, data: bytes) -> Iterator[str]:
    """Without the quotes around it, as the secret may be only a part of the quoted word."""
    yield " ".join(text.split())
    yield re.sub("[ \t\n]+", " ", text)  # echo $VALUE, which keeps a carriage return
    yield text.replace("'", r"'\''")  # bash's set -x
    yield text.replace("'", "'\"'\"'")  # Python's shlex
    yield re.sub("'+", "'\"\\g<0>\"'", text).strip("'")  # dash's set and export -p
    yield text.translate(_DOUBLE_QUOTED)  # bash's export -p
    yield "\\" + "\\".join(text)  # bash's set -x, on the right of [[ a == "b" ]]
    backslashed = text.translate(_BACKSLASHED)  # printf %q
    yield backslashed
    yield re.sub("(?<=[:=])~", r"\\~", backslashed)
    yield text.translate(_DOLLAR_QUOTED)  # $'...'
    yield data.decode("latin-1").translate(_DOLLAR_QUOTED_BYTES)  # The same, in the C locale.


def _escaped_forms(text: str, data: bytes) -> Iterator[str]:
    import html  # Late, as only runs with secrets have a use for their memory.
    from urllib.parse import quote, quote_plus

    in_ascii, in_unicode = json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
    yield from (in_ascii, in_unicode)
    yield in_ascii.replace("/", r"\/")  # PHP
    yield in_unicode.translate(_HTML_SAFE_JSON)  # Go
    yield from (repr(text)[1:-1], repr(data)[2:-1])
    # Python escapes a single quote only if the whole string has a double one too.
    yield from (repr('"' + text)[2:-1], repr(b'"' + data)[3:-1])
    yield from (quote(data, safe=""), quote(data), quote_plus(data))
    yield from (html.escape(text), html.escape(text, quote=False))


def _base64_forms(data: bytes) -> Iterator[str]:
    """Base64 works on three bytes at a time, so the form depends on how many come before."""
    for before in range(3):
        first = (8 * before + 5) // 6  # The first character that depends on no earlier byte.
        as_last = b64encode(bytes(before) + data).decode()[first:]
        as_line = b64encode(bytes(before) + data + b"\n").decode()[first:]
        amid_more = as_last[: 8 * (before + len(data)) // 6 - first]
        for form in (as_last, as_line, amid_more):
            if len(form.rstrip("=")) >= _SHORTEST_BASE64:
                yield from (form, form.translate(_URL_SAFE))
