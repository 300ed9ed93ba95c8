"""An export as YAML, with its scripts inside it or in a folder beside it."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from tickwork.client import Client
from tickwork.client.versions import script_parts
from tickwork.common.names import require_name
from tickwork.spec import yaml_text

# As base64 or escaped text, this much leaves room for the tasks under the limit of a file.
MOST_INLINE_BYTES = 512 * 1024

Script = dict[str, Any]
Download = Callable[[Script], Iterable[bytes]]


def download(client: Client, script: Script) -> Iterator[bytes]:
    return script_parts(client, script["name"], script["version"], script["size"])


def inline(scripts: list[Script], download: Download) -> list[Script]:
    """The items of `scripts:`. Those that do not fit are given by their checksum."""
    entries, room = {}, MOST_INLINE_BYTES
    for script in sorted(scripts, key=lambda script: script["size"]):
        if (room := room - script["size"]) < 0:
            entries[script["name"]] = {"sha256": script["sha256"]}
        else:
            entries[script["name"]] = _as_text(b"".join(download(script)))
    return [{"name": name} | entries[name] for name in sorted(entries)]


def _as_text(data: bytes) -> dict[str, str]:
    try:
        if b"\0" not in data:
            return {"text": data.decode()}
    except UnicodeDecodeError:
        pass
    return {"base64": base64.encodebytes(data).decode()}


def beside(file: Path, scripts: list[Script], download: Download) -> list[Script]:
    """The same, after saving each script in a folder that is named after the file."""
    entries, taken = [], set()
    for number, script in enumerate(scripts):
        name = require_name(script["name"])
        # Many disks would take Run.sh and run.sh for one file.
        own_folder = str(number) + "~" if name.lower() in taken else ""
        taken.add(name.lower())
        path = Path(f"{file.stem}-scripts", own_folder, name)
        save(file.parent / path, download(script))
        entries.append({"name": name, "file": path.as_posix()})
    return entries


def save(path: Path, blocks: Iterable[bytes]) -> None:
    """A download that breaks off leaves the old file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.writelines(blocks)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def json_of(export: dict[str, Any], scripts: list[Script]) -> str:
    return json.dumps(_sections(export, scripts), indent=2) + "\n"


def _sections(export: dict[str, Any], scripts: list[Script]) -> dict[str, list[Any]]:
    return {"tasks": export["tasks"], "calendars": export["calendars"], "scripts": scripts}


def text_of(export: dict[str, Any], scripts: list[Script]) -> str:
    parts = []
    if secrets := ", ".join(export["secrets"]):
        parts.append(f"# These tasks need secrets, whose values are not exported: {secrets}\n")
    for section, items in _sections(export, scripts).items():
        if items:
            parts.append(f"{section}:\n" + "\n".join(yaml_text.write([item]) for item in items))
        elif section == "tasks":
            parts.append("tasks: []\n")
    return "\n".join(parts)
