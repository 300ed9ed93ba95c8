"""An export as YAML, with its scripts and bundles inside it or in folders beside it."""

import base64
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from tickwork.client import ApiError, Client
from tickwork.client.versions import script_parts
from tickwork.common.names import require_name
from tickwork.spec import yaml_text

# As base64 or escaped text, this much leaves room for the tasks under the limit of a file.
MOST_INLINE_BYTES = 512 * 1024
MOST_INLINE_BUNDLE_BYTES = 256 * 1024

Script = dict[str, Any]
Bundle = dict[str, Any]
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
    entries = []
    for script, path in _with_paths(scripts, f"{file.stem}-scripts"):
        save(file.parent / path, download(script))
        entries.append({"name": script["name"], "file": path})
    return entries


def _with_paths(items: list[Script], folder: str) -> Iterator[tuple[Script, str]]:
    taken = set()
    for number, item in enumerate(items):
        name = require_name(item["name"])
        # Many disks would take Run.sh and run.sh for one file.
        own_folder = str(number) + "~" if name.lower() in taken else ""
        taken.add(name.lower())
        yield item, Path(folder, own_folder, name).as_posix()


def download_bundle(client: Client, bundle: Bundle) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        client.download_bundle(bundle["name"], file, version=bundle["version"])
        file.seek(0)
        yield from iter(lambda: file.read(1024 * 1024), b"")


def bundles_inline(bundles: list[Bundle], client: Client) -> list[Bundle]:
    """The items of `bundles:`. Those that do not fit are given by their digest."""
    entries, room = {}, MOST_INLINE_BUNDLE_BYTES
    for bundle in sorted(bundles, key=lambda bundle: bundle["size"]):
        entries[bundle["name"]] = {"digest": bundle["digest"]}
        if bundle["size"] > 4 * room:
            continue
        with _unless_withheld():
            if len(archive := b"".join(download_bundle(client, bundle))) <= room:
                entries[bundle["name"]] = {"base64": base64.encodebytes(archive).decode()}
                room -= len(archive)
    return [{"name": name} | entries[name] for name in sorted(entries)]


def bundles_beside(file: Path, bundles: list[Bundle], client: Client) -> list[Bundle]:
    """As archives: a folder would be read again with whatever is ignored left out."""
    entries = []
    for bundle, path in _with_paths(bundles, f"{file.stem}-bundles"):
        entry = {"digest": bundle["digest"]}
        with _unless_withheld():
            save(file.parent / f"{path}.tar.gz", download_bundle(client, bundle))
            entry = {"path": f"{path}.tar.gz"}
        entries.append({"name": bundle["name"]} | entry)
    return entries


@contextmanager
def _unless_withheld() -> Iterator[None]:
    """A viewer is refused a bundle that may hold credentials."""
    try:
        yield
    except ApiError as refusal:
        if refusal.status != HTTPStatus.FORBIDDEN:
            raise


def deliver(path: Path, blocks: Iterable[bytes]) -> None:
    """To a file, or to such as /dev/stdout."""
    if path.is_file() or not path.exists():
        save(path.resolve(), blocks)
    else:
        with path.open("wb") as file:
            file.writelines(blocks)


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


def json_of(export: dict[str, Any], scripts: list[Script], bundles: Sequence[Bundle] = ()) -> str:
    return json.dumps(_sections(export, scripts, bundles), indent=2) + "\n"


def _sections(
    export: dict[str, Any], scripts: list[Script], bundles: Sequence[Bundle]
) -> dict[str, list[Any]]:
    sections = {"tasks": export["tasks"], "calendars": export["calendars"], "scripts": scripts}
    return sections | ({"bundles": list(bundles)} if bundles else {})


def text_of(export: dict[str, Any], scripts: list[Script], bundles: Sequence[Bundle] = ()) -> str:
    parts = []
    if secrets := ", ".join(export["secrets"]):
        parts.append(f"# These tasks need secrets, whose values are not exported: {secrets}\n")
    for section, items in _sections(export, scripts, bundles).items():
        if items:
            parts.append(f"{section}:\n" + "\n".join(yaml_text.write([item]) for item in items))
        elif section == "tasks":
            parts.append("tasks: []\n")
    return "\n".join(parts)
