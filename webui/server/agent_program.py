"""`/agent.pyz`: the agent's code, packed from the installed files. It is the same for everyone."""

import ast
import io
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

import tickwork
from tickwork.common import release

PACKAGES = Path(tickwork.__file__).parents[1]
# With all that these import. Much of it is started by name, or copied for tasks.
_WHOLE_PACKAGES = (
    "trigger/agent",
    "trigger/runner",
    "trigger/routines",
    "trigger/watcher",
    "tickwork/sdk",
)
# Imported only for type checks, or by functions that an agent never calls.
_LEFT_OUT = ("tickwork/client/", "tickwork/schedules/")
_ENTRY = "trigger/agent/__main__.py"
_RELEASE = "tickwork/common/release.py"


@require_safe
def download(_request: HttpRequest) -> HttpResponse:
    headers = {
        "Content-Disposition": 'attachment; filename="agent.pyz"',
        "Cache-Control": "no-cache",
    }
    return HttpResponse(_of_this_release(), "application/zip", headers=headers)


@cache
def _of_this_release() -> bytes:
    return pack(sources(release.version()))


def sources(version: str) -> dict[str, bytes]:
    """By their names in the archive."""
    # The installed one asks pip's records, which an agent lacks.
    found = {_RELEASE: f"def version():\n    return {version!r}\n".encode()}
    unread = [path for name in _WHOLE_PACKAGES for path in (PACKAGES / name).rglob("*.py")]
    while unread:
        path = unread.pop()
        name = path.relative_to(PACKAGES).as_posix()
        if name not in found and not name.startswith(_LEFT_OUT) and path.is_file():
            found[name] = path.read_bytes()
            unread += _imported_by(found[name])
            unread += [PACKAGES / folder / "__init__.py" for folder in Path(name).parents[:-1]]
    found["__main__.py"] = found.pop(_ENTRY)
    return found


def pack(files: dict[str, bytes]) -> bytes:
    """Without dates or compression, so the bytes never vary, and no Python needs zlib for them."""
    program = io.BytesIO()
    program.write(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile(program, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return program.getvalue()


def _imported_by(source: bytes) -> Iterator[Path]:
    """The files of Tickwork's that it may mean. Some names are no modules, and so have none."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            modules = [str(node.module), *(f"{node.module}.{each.name}" for each in node.names)]
        else:
            modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        for module in modules:
            if module.partition(".")[0] in ("tickwork", "trigger"):
                stem = PACKAGES / module.replace(".", "/")
                yield from (stem.with_suffix(".py"), stem / "__init__.py")
