"""The controls of `broadcast`: a choice, and the two fields of a rolling one."""

from typing import Any

from tickwork.common.errors import Invalid
from tickwork.spec.params import as_text
from tickwork.spec.rolling import Rolling
from tickwork.spec.values import validate
from webui.pages.forms.controls import Control
from webui.pages.forms.notation import Notation

CHOICE = Control(
    "broadcast",
    "Each run goes to",
    kind="select",
    notation=Notation(
        write=lambda value: "rolling" if isinstance(value, Rolling) else as_text(value),
        read=lambda text: Rolling() if text == "rolling" else text,
    ),
    choices=[
        ("false", "One node"),
        ("true", "Every live node of the group"),
        ("rolling", "Every live node, a few at a time"),
    ],
    wide=True,
)
OF_ROLLING = (
    Control("at_once", "Nodes at once", "A number, or a percentage such as 25%.", example="1"),
    Control("max_failures", "Failures allowed", "Past this, no further node starts.", example="0"),
)


def part_of(broadcast: bool | Rolling, control: Control) -> object:
    return getattr(broadcast, control.name) if isinstance(broadcast, Rolling) else None


def assemble(data: dict[str, Any]) -> dict[str, str]:
    """Put the values of a rolling one's controls into `broadcast`. Return their problems."""
    given = {each.name: data.pop(each.name, None) for each in OF_ROLLING}
    if isinstance(data.get(CHOICE.name), Rolling):
        try:
            data[CHOICE.name] = validate(Rolling, {n: v for n, v in given.items() if v is not None})
        except Invalid as refusal:
            return dict(refusal.problems)
    return {}
