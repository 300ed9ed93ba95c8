"""Finding crontabs on this machine, and what cron would assume about them."""

import os
import pwd
import sys
from pathlib import Path
from typing import IO

from tickwork.cli.errors import BadInput
from tickwork.core.importing.crontabs import machine
from tickwork.core.importing.crontabs.order import MAX_BYTES, MAX_FILES, TOO_LARGE, CrontabFile
from tickwork.schedules.crontab import Note, decode
from tickwork.spec.values import validate

SPOOLS = (Path("/var/spool/cron/crontabs"), Path("/var/spool/cron"))


def gather(source: str, *, system: bool, user: str | None) -> tuple[list[CrontabFile], list[Note]]:
    """The crontabs in a file, a folder or (for `-`) stdin, and warnings about them."""
    try:
        paths, warnings = _paths(source, system)
        files = []
        for path in paths:
            shown = _shown(path) if path else ""
            text = decode(_read(path))
            is_system = system or (path is not None and _is_system(path))
            owner = None if is_system else user or _owner(path)
            given = {"text": text, "path": shown, "system": is_system, "user": owner}
            files.append(validate(CrontabFile, given))
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename or source}: {error.strerror}.") from None
    if user and all(file.system for file in files):
        warnings.append(Note(None, "--user was not used: a system crontab names its own users."))
    return files, warnings


def _paths(source: str, system: bool) -> tuple[list[Path | None], list[Note]]:
    if source == "-":
        return [None], []
    if not Path(source).is_dir():
        return [Path(source)], []
    paths: list[Path | None] = []
    warnings = []
    for path in sorted(Path(source).iterdir()):
        if why := _why_left_out(path, system or _is_system(path)):
            warnings.append(Note(None, f"Left out: {why}.", _shown(path)))
        else:
            paths.append(path)
    if not paths:
        hint = f" {warnings[-1].file}: {warnings[-1].message}" if warnings else ""
        raise BadInput(f"There is no crontab in {source}.{hint}")
    if len(paths) > MAX_FILES:
        raise BadInput(f"One import takes at most {MAX_FILES:,} files.")
    return paths, warnings


def _why_left_out(path: Path, system: bool) -> str:
    return machine.why_left_out(path.name, system=system) if path.is_file() else "it is not a file"


def _shown(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _read(path: Path | None) -> bytes:
    if path is None:
        return _within_limit(sys.stdin.buffer, "stdin")
    with path.open("rb") as file:
        return _within_limit(file, _shown(path))


def _within_limit(file: IO[bytes], name: str) -> bytes:
    if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise BadInput(f"{name}: {TOO_LARGE}")
    return content


def _is_system(path: Path) -> bool:
    return path.absolute() == Path("/etc/crontab") or path.absolute().parent.name == "cron.d"


def _owner(path: Path | None) -> str:
    if path and path.absolute().parent in SPOOLS:
        return path.name
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        raise BadInput("Your user has no name here. Say whose crontab it is: --user") from None


def machine_zone(etc: Path = Path("/etc")) -> str:
    """The zone that cron keeps. A shell's own TZ has no say in that."""
    localtime, named = etc / "localtime", etc / "timezone"
    if not localtime.exists():
        return "UTC"
    if localtime.is_symlink():
        setting = str(localtime.readlink())
    else:
        setting = named.read_text() if named.exists() else ""
    if not (zone := machine.zone_of(setting)):
        raise BadInput("Cannot tell this machine's time zone. Name it, as in --tz Europe/Berlin.")
    return zone
