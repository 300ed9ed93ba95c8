"""A step's `if`: comparisons of outputs and parameters with values. It stays plain data."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from tickwork.common.suggestions import did_you_mean
from tickwork.spec.params import Plain, Value, as_text

MAX_DEPTH = 5
MAX_COMPARISONS = 100
MAX_CHOICES = 1000
LONGEST_REFERENCE = 400
LONGEST_SHOWN = 60

_JOINS = {"all": " and ", "any": " or "}
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "greater": operator.gt,
    "less": operator.lt,
    "at_least": operator.ge,
    "at_most": operator.le,
}
_WORDS = {
    "equal": "is",
    "not_equal": "is not",
    "one_of": "is one of",
    "greater": "is greater than",
    "less": "is less than",
    "at_least": "is at least",
    "at_most": "is at most",
}
_TRUTHS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_EXAMPLE = "such as {list.mode: full} or {list.rows: {greater: 0}}"
_VALUE: TypeAdapter[Plain] = TypeAdapter(Value)


class Incomparable(ValueError):
    """The step fails with this message."""


class Comparison(NamedTuple):
    reference: str
    relation: str
    wanted: Any

    def holds(self, text: str) -> bool:
        if self.relation in _ORDERS:
            bound, found = _ordered(as_text(self.wanted)), _ordered(text)
            if type(found) is not type(bound):
                kind = "a date such as 2030-01-31" if isinstance(bound, date) else "a number"
                raise Incomparable(f"{self.reference} is {show(text)}, which is not {kind}")
            return _ORDERS[self.relation](found, bound)
        choices = self.wanted if self.relation == "one_of" else [self.wanted]
        return any(_is_equal(text, each) for each in choices) != (self.relation == "not_equal")

    def __str__(self) -> str:
        choices = self.wanted if self.relation == "one_of" else [self.wanted]
        shown = ", ".join(map(show, choices[:10])) + ", ..." * bool(choices[10:])
        return f"{self.reference} {_WORDS[self.relation]} {shown}"


class Join(NamedTuple):
    word: str
    parts: list["Join | Comparison"]

    def __str__(self) -> str:
        texts = (f"({part})" if isinstance(part, Join) else str(part) for part in self.parts)
        return _JOINS[self.word].join(texts)


def _ordered(text: str) -> Decimal | date | None:
    if _NUMBER.fullmatch(text := text.strip()):
        return Decimal(text)
    with suppress(ValueError):
        return date.fromisoformat(text) if _DATE.fullmatch(text) else None
    return None


def _is_equal(text: str, wanted: Plain) -> bool:
    """An output is always text, so the value in the definition says how to read it."""
    word = text.strip().lower()
    if isinstance(wanted, bool):
        return _TRUTHS.get(word, {"1": True, "0": False}.get(word)) is wanted
    if not isinstance(wanted, str):
        return _ordered(text) == Decimal(as_text(wanted))
    # YAML 1.2 leaves `yes` as text, and a boolean parameter is `true`.
    return text == wanted or (word in _TRUTHS and _TRUTHS[word] is _TRUTHS.get(wanted.lower()))


def show(value: Plain) -> str:
    if not isinstance(value, str):
        return as_text(value)
    return repr(value[:LONGEST_SHOWN]) + "..." * (len(value) > LONGEST_SHOWN)


def _checked(condition: object, depth: int = 1) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise ValueError(f"Nest `all` and `any` at most {MAX_DEPTH} levels deep.")
    if not (isinstance(condition, dict) and condition):
        raise ValueError(f"Give a comparison, {_EXAMPLE}.")
    checked: dict[str, Any] = {}
    for key, given in condition.items():
        if not isinstance(key, str) or len(key) > LONGEST_REFERENCE:
            raise ValueError(f"Name an output or a parameter, {_EXAMPLE}.")
        if key not in _JOINS:
            checked[key] = _checked_test(key[:LONGEST_SHOWN], given)
        elif isinstance(given, list) and given:
            checked[key] = [_checked(part, depth + 1) for part in given]
        else:
            raise ValueError(f"`{key}` takes a list of comparisons, {_EXAMPLE}.")
    return checked


def _checked_test(name: str, given: object) -> object:
    if isinstance(given, list):
        return _checked_operand(name, "one_of", given)
    if not isinstance(given, dict):
        return _checked_operand(name, "equal", given)
    if not given or (unknown := [str(word)[:40] for word in given if word not in _WORDS]):
        guess = did_you_mean(unknown[0], _WORDS) if given else ""
        raise ValueError(f"{name}: compare with {', '.join(_WORDS)}.{guess}")
    return {word: _checked_operand(name, word, operand) for word, operand in given.items()}


def _checked_operand(name: str, relation: str, given: object) -> object:
    if relation == "one_of":
        if not (isinstance(given, list) and 0 < len(given) <= MAX_CHOICES):
            raise ValueError(f"{name}: give a list of 1 to {MAX_CHOICES:,} values.")
        return [_checked_operand(name, "equal", each) for each in given]
    try:
        value = _VALUE.validate_python(given)
    except ValidationError as refusal:
        raise ValueError(f"{name}: {refusal.errors()[0]['ctx']['error']}") from None
    if relation in _ORDERS and _ordered(as_text(value)) is None:
        raise ValueError(f"{name}: `{relation}` takes a number, or a date such as 2030-01-31.")
    return value


def _read(given: object) -> dict[str, Any]:
    condition = _checked(given)
    if any(islice(comparisons(condition), MAX_COMPARISONS, None)):
        raise ValueError(f"Use at most {MAX_COMPARISONS} comparisons.")
    return condition


Condition = Annotated[dict[str, Any], BeforeValidator(_read)]


def _tree(condition: Mapping[str, Any]) -> Join | Comparison:
    parts: list[Join | Comparison] = []
    for key, given in condition.items():
        if key in _JOINS:
            parts.append(_joined(key, list(map(_tree, given))))
        elif isinstance(given, dict):
            parts += (Comparison(key, *each) for each in given.items())
        else:
            parts.append(Comparison(key, "one_of" if isinstance(given, list) else "equal", given))
    return _joined("all", parts)


def _joined(word: str, parts: list[Join | Comparison]) -> Join | Comparison:
    return Join(word, parts) if parts[1:] else parts[0]


def _leaves(part: Join | Comparison) -> Iterator[Comparison]:
    if isinstance(part, Comparison):
        yield part
    else:
        for each in part.parts:
            yield from _leaves(each)


def comparisons(condition: Mapping[str, Any]) -> Iterator[Comparison]:
    return _leaves(_tree(condition))


def references(condition: Mapping[str, Any] | None) -> list[str]:
    return (
        list(dict.fromkeys(each.reference for each in comparisons(condition))) if condition else []
    )


def describe(condition: Mapping[str, Any]) -> str:
    """It follows the word "if"."""
    return str(_tree(condition))


def holds(condition: Mapping[str, Any], values: Mapping[str, str]) -> bool:
    """Makes every comparison, so that a true one hides no mistake. May raise `Incomparable`."""

    def judge(part: Join | Comparison) -> bool:
        if isinstance(part, Comparison):
            return part.holds(values[part.reference])
        results = list(map(judge, part.parts))
        return all(results) if part.word == "all" else any(results)

    return judge(_tree(condition))
