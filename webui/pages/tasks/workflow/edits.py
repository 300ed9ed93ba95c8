"""An edit on the canvas or in a step's fields, made in the text of the steps."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt

from tickwork.common import names
from tickwork.spec import step_edits, yaml_edits
from tickwork.spec.step_edits import Fields
from tickwork.spec.yaml_text import Document
from webui.pages.tasks.workflow import step_form


class Edit(BaseModel):
    """Steps are given by their places in the list, as they may lack names of their own."""

    model_config = ConfigDict(extra="forbid")

    action: Literal["add", "remove", "connect", "disconnect", "change"]
    step: NonNegativeInt | None = None  # For `add`, the one that it comes after.
    other: NonNegativeInt | None = None  # Where the arrow to `step` starts.
    texts: dict[str, str] = {}  # What was typed, by control.


@dataclass(frozen=True)
class Outcome:
    text: str
    said: str = ""  # For a screen reader.
    refusal: str = ""  # Why the text is as it was.
    refused: dict[str, str] = field(default_factory=dict)  # Why a control's text is not in it.


def make(
    edit: Edit, text: str, parse: Callable[[str], Document], params: Collection[str]
) -> Outcome:
    """`params` are the workflow's."""
    whole = text if text.endswith("\n") else text + "\n"
    try:
        steps = parse(whole).data or []
        if not (isinstance(steps, list) and all(isinstance(step, dict) for step in steps)):
            raise ValueError("The text is no list of steps.")
        if edit.action == "change":
            said, (edited, refused) = "", _change(steps, _within(steps, edit.step), edit, params)
        else:
            refused, (edited, said) = {}, _rearrange(steps, edit)
        return Outcome(yaml_edits.rewrite(whole, edited, parse), said, refused=refused)
    except ValueError as error:
        return Outcome(text, refusal=str(error), refused=dict.fromkeys(edit.texts, str(error)))


def _rearrange(steps: list[Fields], edit: Edit) -> tuple[list[Fields], str]:
    if edit.action == "add":
        after = None if edit.step is None else _name_at(steps, edit.step)
        added = step_edits.add(steps, after)
        return added, f"Added {added[-1]['name']}{f' after {after}' if after else ''}."
    index = _within(steps, edit.step)
    name = steps[index].get("name", "the step")
    if edit.action == "remove":
        return step_edits.remove(steps, index), f"Removed {name}."
    earlier = _name_at(steps, edit.other)
    if edit.action == "connect":
        return step_edits.connect(steps, index, earlier), f"{name} now comes after {earlier}."
    return step_edits.disconnect(steps, index, earlier), f"{name} no longer comes after {earlier}."


def _change(
    steps: list[Fields], index: int, edit: Edit, params: Collection[str]
) -> tuple[list[Fields], dict[str, str]]:
    texts, old, refused = dict(edit.texts), steps[index].get("name"), {}
    others = [*steps[:index], *steps[index + 1 :]]
    if "name" in texts and (new := texts["name"].strip()) != old:
        # Such a name would lose the arrows, or take another step's.
        if not names.is_name(new):
            refused["name"] = names.RULE
        elif step_edits.is_taken(others, new):
            refused["name"] = f"Another step is named {new}."
        elif isinstance(old, str) and old and not step_edits.is_taken(others, old):
            steps = step_edits.follow_rename(steps, old, new, params)
    step, unread = step_form.change(steps[index], {n: texts[n] for n in texts.keys() - refused})
    return step_edits.replace(steps, index, step), refused | unread


def _within(steps: list[Fields], index: int | None) -> int:
    if index is None or index >= len(steps):
        raise ValueError("That step is no longer in the text.")
    return index


def _name_at(steps: list[Fields], index: int | None) -> str:
    name = steps[_within(steps, index)].get("name")
    if not (isinstance(name, str) and name):
        raise ValueError("Give that step a name first.")
    return name
