"""The git commit that files of definitions come from."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from tickwork.definitions.files import File
from tickwork.definitions.sources import git
from tickwork.spec.definition_file import COMMIT

# The variables in which GitHub Actions and GitLab name their checkout, and its commit.
_CI_CHECKOUTS = {"GITHUB_WORKSPACE": "GITHUB_SHA", "CI_PROJECT_DIR": "CI_COMMIT_SHA"}


class Commit(NamedTuple):
    id: str | None = None
    is_dirty: bool = False


def find(read: Collection[File]) -> Commit:
    """That of the one repository that holds them all."""
    if not all(file.path for file in read):
        return Commit()
    files = {file.path.resolve() for file in read if file.path}
    others = {path for file in read for path in file.sent_paths}
    tops = {git(folder, "rev-parse", "--show-toplevel") for folder in {f.parent for f in files}}
    if len(tops) != 1:
        return Commit()
    if not (top := tops.pop()):
        return _of_ci(files)
    if not (head := git(Path(top), "rev-parse", "--verify", "HEAD")):
        return Commit()
    return Commit(head, _is_dirty(Path(top), {*files, *others}))


def _is_dirty(top: Path, sent: Collection[Path]) -> bool:
    """Any tracked file counts, as Python may read it. An untracked one, only if it is sent."""
    options = "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked"
    if git(top, "--no-optional-locks", "status", *options) != "":
        return True
    listed = git(top, "ls-files", "-z", "--recurse-submodules") or ""
    tracked = {f"{top}/{name}" for name in listed.split("\0")}
    return any(
        str(path) not in tracked and str(path.parent.resolve() / path.name) not in tracked
        for path in sent
    )


def _of_ci(files: Collection[Path]) -> Commit:
    """For a job whose image has no git, or whose git refuses a checkout of another user's."""
    for folder_variable, commit_variable in _CI_CHECKOUTS.items():
        folder, commit = os.environ.get(folder_variable), os.environ.get(commit_variable, "")
        is_inside = folder and all(file.is_relative_to(Path(folder).resolve()) for file in files)
        if is_inside and re.fullmatch(COMMIT, commit):
            return Commit(commit)
    return Commit()
