"""The controls of a form. They only carry text: what is valid is for the core to say."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from django.utils.text import capfirst

from tickwork.common.errors import Invalid, OverQuota
from tickwork.core.reports.local_times import with_local_times
from webui.pages.forms.notation import PLAIN, Notation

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
    controls: Sequence[Control],
    texts: Mapping[str, str],
    problems: Mapping[str, str],
    **choices: Choices,
) -> dict[str, Box]:
    return {
        control.name: Box(
            control,
            texts.get(control.name, ""),
            in_form_words(problems.get(control.name, ""), controls),
            choices.get(control.name, control.choices),
        )
        for control in controls
    }


def in_form_words(problem: str, controls: Sequence[Control]) -> str:
    """The core's message, with the form's label for each `field`, and the viewer's times."""

    def labelled(field: re.Match[str]) -> str:
        return next((f"“{each.label}”" for each in controls if each.name == field[1]), field[0])

    return with_local_times(re.sub(r"`(\w+)`", labelled, problem))


def explain(refusal: Exception, controls: Sequence[Control] = ()) -> str:
    """A whole refusal, for a notice. Its own text names fields as the API does."""
    if not isinstance(refusal, Invalid) or isinstance(refusal, OverQuota):
        return in_form_words(str(refusal), controls)
    labels = {field: capfirst(field.replace("_", " ")) for field in refusal.problems}
    labels |= {control.name: control.label for control in controls}
    sentences = (f"{labels[field]}: {why}" for field, why in refusal.problems.items())
    return in_form_words(" ".join(sentences), controls)


def number_of(text: str) -> int | None:
    """What a hidden field carries, such as a version; None if no column could hold it."""
    return int(text) if text.isdecimal() and len(text) < 19 else None
