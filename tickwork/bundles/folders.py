"""Reading a folder on the user's machine, without what is ignored."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from tickwork.bundles import rules
from tickwork.bundles.files import Files
from tickwork.bundles.ignoring import Ignored
from tickwork.bundles.manifest import Entry

ALL_IGNORED = (
    "It has no file that is not ignored. A line such as !*.jar in .tickworkignore adds some."
)

Found = tuple[str, Path, os.stat_result]


def repository_of(path: Path) -> Path | None:
    """The top of the git checkout that a resolved path is in."""
    return next((each for each in (path, *path.parents) if os.path.lexists(each / ".git")), None)


def read(
    folder: Path,
    files: Files,
    *,
    named_in: Path | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> list[Path]:
    """Fill `files`; return the files' own paths. Raises `Invalid`, `TooLarge` or `OSError`.

    Ignore files count from the top of the repository or, outside one, from the folder `named_in`.
    """
    folder = folder.resolve()
    top = repository_of(folder) or (named_in or folder).resolve()
    top = top if folder.is_relative_to(top) else folder
    found = list(_walk(folder, "", Ignored.above(folder, top), rules.Tally()))
    if not found and any(folder.iterdir()):
        raise rules.refusal(ALL_IGNORED)
    done, total = 0, sum(status.st_size for _, _, status in found)
    for path, on_disk, status in found:
        _add(files, path, on_disk, status.st_mode)
        if on_progress:
            on_progress(done := done + status.st_size, total)
    files.entries = rules.checked(files.entries)
    return [on_disk for _, on_disk, status in found if not stat.S_ISDIR(status.st_mode)]


def _walk(folder: Path, path: str, ignored: Ignored, tally: rules.Tally) -> Iterator[Found]:
    """As in git, a folder is not there if all in it is ignored. One that is empty is."""
    ignored = ignored.within(folder)
    children = sorted(each for each in folder.iterdir() if each.name not in rules.LEFT_OUT)
    if path and not children:
        yield path, folder, folder.lstat()
    for child in children:
        is_folder = stat.S_ISDIR((status := child.lstat()).st_mode)
        if ignored.has(child.as_posix(), is_folder=is_folder):
            continue
        if "\\" in child.name:
            raise rules.refusal(f"{rules.shown(str(child))} has a backslash in its name.")
        own_path = rules.clean_path(f"./{path}/{child.name}")
        tally.add(own_path, size=0 if is_folder else status.st_size, is_file=not is_folder)
        if is_folder:
            yield from _walk(child, own_path, ignored, tally)
        else:
            yield own_path, child, status


def _add(files: Files, path: str, on_disk: Path, mode: int) -> None:
    if stat.S_ISDIR(mode):
        files.entries.append(Entry(path, "folder"))
    elif stat.S_ISLNK(mode):
        target = os.readlink(on_disk)  # noqa: PTH115  A `Path` would drop its `./`.
        files.entries.append(Entry(path, "link", target=rules.clean_text(target)))
    elif stat.S_ISREG(mode):
        with on_disk.open("rb") as file:
            files.add(path, file, has_run_bit=bool(mode & stat.S_IXUSR), on_disk=on_disk)
    else:
        raise rules.special_file(path)
