"""The "did you mean" at the end of a refusal."""

import re
from collections.abc import Callable, Iterable

from tickwork.schedules.errors import closest

_UNKNOWN = r"[Tt]here is no (step|script|bundle|secret|calendar|task) (?:named )?'(.+?)'"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence with a space before it, or nothing."""
    by_lower_case = {choice.lower(): choice for choice in choices if choice != word}
    guess = closest(word.lower(), by_lower_case)
    return f" Did you mean {by_lower_case[guess]}?" if guess else ""


def with_guess(problem: str, names_of: Callable[[str], Iterable[str]]) -> str:
    """If the problem is an unknown name, add the nearest of that kind."""
    unknown = re.search(_UNKNOWN, problem)
    return problem + did_you_mean(unknown[2], names_of(unknown[1])) if unknown else problem
