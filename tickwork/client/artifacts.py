"""Listing and downloading artifacts."""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedRandom
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from tickwork.client.base import BaseClient
from tickwork.client.errors import BadSetting, ClientError
from tickwork.client.records import Record
from tickwork.common.artifact_rules import stays_inside

Folder = str | PathLike[str]
Progress = Callable[[int, int], None] | None


@dataclass(frozen=True)
class Artifact(Record):
    name: str
    size: int
    sha256: str | None  # None if you may not download it.
    holds_secret: bool


class ArtifactCalls(BaseClient):
    def artifacts(self, run_id: int, *, attempt: int | None = None) -> list[Artifact]:
        """By name. A workflow has those of its steps, as `STEP/NAME`."""
        listed = self.paged(f"/runs/{run_id:d}/artifacts", {"attempt": attempt}, page_size=1000)
        return list(map(Artifact.of, listed))

    def download_artifact(
        self,
        run_id: int,
        artifact: Artifact | str,
        folder: Folder = ".",
        *,
        attempt: int | None = None,
        on_progress: Progress = None,
    ) -> Path:
        """Save it below the folder, under its name. An `Artifact` is checked by its SHA-256."""
        name = artifact if isinstance(artifact, str) else artifact.name
        with _saving(target := _target(folder, name)) as file:
            path = f"/runs/{run_id:d}/artifacts/{quote(name)}"
            self.download(path, file, params={"attempt": attempt}, on_progress=on_progress)
            if isinstance(artifact, Artifact):
                file.seek(0)
                if hashlib.file_digest(file, "sha256").hexdigest() != artifact.sha256:
                    raise ClientError(f"{name} does not match its checksum, and was not saved.")
        return target

    def download_latest_artifact(
        self, task: str, name: str, folder: Folder = ".", *, on_progress: Progress = None
    ) -> Path:
        """The same, from the task's last run that succeeded."""
        with _saving(target := _target(folder, name)) as file:
            path = f"{self.in_project('tasks', task, 'artifacts')}/{quote(name)}"
            self.download(path, file, on_progress=on_progress)
        return target


def _target(folder: Folder, name: str) -> Path:
    """Neither the name nor a link that is there already may lead out of the folder."""
    target = Path(folder, name)
    if not (stays_inside(name) and target.parent.resolve().is_relative_to(Path(folder).resolve())):
        raise BadSetting(f"{name!r} would be saved outside {folder}.")
    return target


@contextmanager
def _saving(target: Path) -> Iterator[BufferedRandom]:
    """The file appears once it is whole."""
    draft = target.with_name(f".tickwork-unfinished-{secrets.token_hex(4)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("x+b")
        try:
            with file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ClientError(f"Cannot write {target}: {error.strerror}.") from None
