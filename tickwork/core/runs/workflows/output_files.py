"""Outputs that may be too long for a variable: a list for `for_each`, and a fan-out's.

A fan-out publishes each output of its items as a JSON array, while there is room for that. Later
steps always get all of them in a file too.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from django.db.models import F, QuerySet

from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, OutputFile, Run
from tickwork.core.projects import storage
from tickwork.core.runs.workflows import upstreams
from tickwork.spec.kinds import RunKind

MAX_GATHERED_BYTES = 32 * 1024
_MOST_NAMES = 200


class Item(NamedTuple):
    item: str
    state: str
    outputs: dict[str, str]


class Given(NamedTuple):
    """A file of a step before a run."""

    step: str
    path: str  # Below TICKWORK_INPUTS. Empty if the run does not get it.
    file: OutputFile


def items_of(fan_out_id: int) -> list[Item]:
    children = along("runs_of_parent", Run.objects.filter(parent=fan_out_id)).order_by("pk")
    return list(map(Item._make, children.values_list(*Item._fields)))


def array_of(items: Iterable[Item], name: str) -> str:
    """With null for an item that did not publish it."""
    return _json([item.outputs.get(name) for item in items])


def gather(attempt: Attempt, items: Sequence[Item]) -> dict[str, str]:
    """Note the file of a fan-out whose items have all ended, and return its outputs."""
    # Sizes first: each item could publish other names, and each array would be as long as all.
    beyond_nulls: Counter[str] = Counter()
    for item in items:
        for name, value in item.outputs.items():
            beyond_nulls[name] += len(_json(value).encode()) - len("null")
    outputs, room = {}, MAX_GATHERED_BYTES
    for name, more in beyond_nulls.items():
        if (size := len("null,") * len(items) + more + len(name)) <= room:
            outputs[name] = array_of(items, name)
            room -= size
    content = _content_of(items)
    OutputFile.objects.create(
        run_id=attempt.run_id,
        attempt_number=attempt.number,
        size=len(content),
        checksum=hashlib.sha256(content).hexdigest(),
        too_long=[name for name in beyond_nulls if name not in outputs][:_MOST_NAMES],
    )
    return outputs


def keep_list(attempt: Attempt, name: str, text: str) -> None:
    """The attempt's run is locked. May raise `OverQuota`."""
    content = text.encode()
    same = OutputFile.objects.filter(run=attempt.run_id, attempt_number=attempt.number, name=name)
    storage.reserve(attempt.run.project, len(content) - storage.size_of_lists(same))
    OutputFile.objects.update_or_create(
        run_id=attempt.run_id,
        attempt_number=attempt.number,
        name=name,
        defaults={
            "text": text,
            "size": len(content),
            "checksum": hashlib.sha256(content).hexdigest(),
            "too_long": [name],
        },
    )


def of_last_attempts(run_ids: Iterable[int]) -> QuerySet[OutputFile]:
    return OutputFile.objects.filter(run__in=run_ids, attempt_number=F("run__attempt_count"))


def content_of(file: OutputFile) -> bytes:
    return file.text.encode() if file.name else _content_of(items_of(file.run_id))


def _content_of(items: Iterable[Item]) -> bytes:
    lines = ",\n".join(_json(item._asdict()) for item in items)
    return f"[{lines}]\n".encode()


def _json(data: Any) -> str:
    return _ENCODER.encode(data)


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def before(step: Run) -> list[Given]:
    """Read once for each instance, as all the items of a claim share their fan-out's."""
    if "_output_files" not in vars(step):
        vars(step)["_output_files"] = list(_before(step)) if step.parent_id else []
    return list(vars(step)["_output_files"])


def _before(step: Run) -> Iterator[Given]:
    names = {each.files_of: each.step for each in upstreams.before(step) if each.files_of}
    if not names:
        return
    own_list = step.definition.spec.fan_out.for_each if step.kind is RunKind.FAN_OUT else None
    source, _, output = own_list.rpartition(".") if isinstance(own_list, str) else ("", "", "")
    for file in of_last_attempts(names).defer("text").order_by("pk"):
        name = names[file.run_id]
        path = f".outputs/{name}/{file.name}" if file.name else f"{name}/outputs.json"
        # Each of thousands of items would fetch the whole list that it came from.
        is_own_list = name == source and file.name in ("", output)
        yield Given(name, "" if is_own_list else path, file)


def inputs_of(run: Run) -> dict[str, OutputFile]:
    """By path. A step's own hide its workflow's."""
    return {each.path: each.file for step in run.lineage for each in before(step) if each.path}
