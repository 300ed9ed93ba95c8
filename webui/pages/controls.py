"""The controls of a form. They only carry text: what is valid is for the core to say."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from webui.pages.notation import PLAIN, Notation

Choices = Sequence[tuple[str, str]]  # Each value with its label.


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    help: str = ""
    _: KW_ONLY
    kind: Literal["text", "lines", "select", "password", "file", "datetime-local"] = "text"
    notation: Notation = PLAIN
    choices: Choices = ()
    example: str = ""
    code: bool = False
    language: str = ""  # The mode of Ace that highlights it.
    wide: bool = False
    autocomplete: str = "off"

    def as_sent(self, text: str) -> str:
        """Text as it is once it has been through a browser, which tampers with line breaks."""
        line_break = "\n" if self.kind == "lines" else ""
        return re.sub(r"\r\n?|\n", line_break, text).replace("\0", "\ufffd")


@dataclass(frozen=True)
class Box:
    """A control as a page shows it: with its text, and what is wrong with that."""

    control: Control
    text: str
    problem: str
    choices: Choices

    @property
    def rows(self) -> int:
        return min((self.text or self.control.example).count("\n") + 2, 12)


def boxes(
    controls: Iterable[Control],
    texts: Mapping[str, str],
    problems: Mapping[str, str],
    **choices: Choices,
) -> dict[str, Box]:
    return {
        control.name: Box(
            control,
            texts.get(control.name, ""),
            problems.get(control.name, ""),
            choices.get(control.name, control.choices),
        )
        for control in controls
    }


def number_of(text: str) -> int | None:
    """What a hidden field carries, such as a version; None if no column could hold it."""
    return int(text) if text.isdecimal() and len(text) < 19 else None
