"""Archives and bundles, from a mapping of paths to contents."""

import io
import tarfile
import zipfile
from typing import NamedTuple

from tickwork.core.db.clock import database_now
from tickwork.core.definitions import bundles, trees


class Special(NamedTuple):
    """A member of a tar that is no plain file."""

    type: bytes
    target: str = ""


FOLDER = Special(tarfile.DIRTYPE)


def link(target):
    return Special(tarfile.SYMTYPE, target)


def zip_of(files, compression=zipfile.ZIP_DEFLATED):
    """As Windows makes it: with no modes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            info = zipfile.ZipInfo(path)
            info.create_system, info.external_attr = 0, 0x20
            archive.writestr(info, content, compression)
    return buffer.getvalue()


def tar_of(files, mode="w:gz"):
    """`files` may be pairs, so that a path can come twice."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for path, content in files.items() if isinstance(files, dict) else files:
            info = tarfile.TarInfo(path)
            if isinstance(content, Special):
                info.type, info.linkname = content
                archive.addfile(info)
            else:
                data = content.encode() if isinstance(content, str) else content
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def put_bundle(project, name, files, *, by="tester", now=None):
    now = now or database_now()
    tree = trees.store_archive(project, io.BytesIO(tar_of({".": FOLDER, **files}, "w")), now)
    return bundles.add_version(project, name, tree, by=by, now=now)[0]


def content_of(version):
    files = bundles.files_of(version)
    return {entry.path: b"".join(files.read(entry)) for entry in files.entries}
