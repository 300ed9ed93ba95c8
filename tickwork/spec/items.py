"""The list that `for_each` goes through. Each of its items reaches a process as text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NoReturn

from pydantic import AfterValidator, BeforeValidator, JsonValue

from tickwork.common.json_numbers import spelling
from tickwork.common.placeholders import PLACEHOLDER
from tickwork.spec.params import Plain
from tickwork.spec.values import MAX_ARGUMENT, MIB

MAX_ITEMS = 10_000
DEFAULT_MAX_PARALLEL = 1000
MAX_FILLED = 64 * MIB

_BETWEEN_ITEMS = re.compile(r"[ \t\r\n,]*")
_LINE = re.compile(r"[^\r\n]+")
_NO_TEXT = re.compile(r"[\0\ud800-\udfff]")


def read(text: str) -> list[str]:
    """A JSON array, or one item a line. Raises `ValueError`, with words that follow "the list"."""
    text = text.removeprefix("\ufeff").strip()
    if text.startswith("["):
        return _checked(_of_array(text))
    if text.startswith("{") or text == "null":
        raise ValueError(
            f"is no JSON array: it starts with {text[:20]!r}. Put objects in one, as `jq -s` does"
        )
    return _checked(item for line in _LINE.finditer(text) if (item := line[0].strip()))


def of_definition(given: Sequence[JsonValue]) -> list[str]:
    """The same, for a list that is written out."""
    return _checked(map(_as_text, given))


def _of_array(text: str) -> Iterator[str | None]:
    """All but strings stay as they are written, so that no number loses a digit."""
    decoder = json.JSONDecoder(parse_int=float, parse_constant=_refuse_constant)
    try:
        count = len(decoder.decode(text))
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"starts like a JSON array, but is none: {error}") from None
    if count > MAX_ITEMS:
        raise ValueError(f"has {count:,} items, and may have at most {MAX_ITEMS:,}")
    end = 1
    for _ in range(count):
        start = gap.end() if (gap := _BETWEEN_ITEMS.match(text, end)) else end
        value, end = decoder.raw_decode(text, start)
        yield value if isinstance(value, str | None) else text[start:end]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


def _as_text(value: JsonValue) -> str | None:
    if isinstance(value, str | None):
        return value
    if isinstance(value, float):
        return spelling(value)
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:
        raise ValueError("holds a number that JSON cannot") from None


def _checked(items: Iterator[str | None]) -> list[str]:
    found: list[str] = []
    for index, item in enumerate(items):
        if index == MAX_ITEMS:
            raise ValueError(f"has more than the {MAX_ITEMS:,} items that it may have")
        if item is None:
            raise ValueError(f"has null at index {index}")
        if len(item) > MAX_ARGUMENT:
            raise ValueError(f"has an item of over {MAX_ARGUMENT:,} characters at index {index}")
        if _NO_TEXT.search(item):
            raise ValueError(f"has a character that no variable can hold at index {index}")
        found.append(item)
    return found


def _as_given(given: Any) -> Any:
    if not isinstance(given, list | str):
        raise ValueError("Give a list, STEP.OUTPUT, or the name of a parameter.")
    if isinstance(given, str):
        return given
    # As a number, `2.10` would be stored as `2.1`.
    floats = ((item, spelling(item) if isinstance(item, float) else "") for item in given)
    return [text if text and text != str(item) else item for item, text in floats]


def _sound(given: list[JsonValue] | str) -> list[JsonValue] | str:
    try:
        if isinstance(given, list):
            of_definition(given)
    except ValueError as error:
        raise ValueError(f"The list {error}.") from None
    return given


ForEach = Annotated[list[JsonValue] | str, BeforeValidator(_as_given), AfterValidator(_sound)]


def variables(item: str, index: str) -> dict[str, str]:
    return {"TICKWORK_ITEM": item, "TICKWORK_ITEM_INDEX": index}


def size_when_filled(values: Mapping[str, Plain], items: Sequence[str]) -> int:
    """About how many characters `fill` makes for all of these items."""
    text = "".join(map(str, values.values()))
    return len(text) * len(items) + text.count("${TICKWORK_ITEM}") * sum(map(len, items))


def fill(values: Mapping[str, Plain], item: str, index: str) -> dict[str, Plain]:
    """The `params` of a step that runs a task, for one item. No other placeholder is filled."""
    known = variables(item, index)

    def replacement(token: re.Match[str]) -> str:
        return token[0] if token["type"] else known.get(token["name"], token[0])

    return {
        name: PLACEHOLDER.sub(replacement, value) if isinstance(value, str) else value
        for name, value in values.items()
    }
