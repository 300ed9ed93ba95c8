"""Reading a zip or a tar as people make them, and writing a tar.gz."""

import gzip
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import IO, Any, Literal, NamedTuple, cast

from tickwork.bundles import rules
from tickwork.bundles.files import BLOCK, Files, Part, Readable
from tickwork.bundles.manifest import Entry
from tickwork.bundles.rules import Tally, refusal, shown
from tickwork.bundles.unpacking import MODES
from tickwork.common.errors import TooLarge

SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
NOT_AN_ARCHIVE = "This is not a zip or a tar.gz."
DAMAGED = "The archive is cut short or damaged. Make it again."

_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError)
_MAX_ZIP_DIRECTORY = 64 * 1024**2
_MAX_TAR_HEADERS = 1024**2  # Of one member.
_ZIP_ENCRYPTED, _ZIP_UTF8, _ZIP_UNICODE_PATH = 0x1, 0x800, 0x7075
_UNIX_SYSTEMS = (3, 19)
_UNIX_MODE_OF_7ZIP = 0x8000


class _Member(NamedTuple):
    path: str
    kind: Literal["file", "link", "hard link", "folder"]
    open: Callable[[], AbstractContextManager[Readable]]
    has_run_bit: bool = False
    target: str = ""


def without_suffix(name: str) -> str:
    return next((name[: -len(each)] for each in SUFFIXES if name.lower().endswith(each)), name)


def read(archive: IO[bytes], files: Files) -> None:
    """Fill `files` from a seekable archive. Raises `Invalid` or `TooLarge`."""
    archive.seek(0)
    is_zip = archive.read(4) in (b"PK\3\4", b"PK\5\6", b"PK\7\10")
    archive.seek(0)
    try:
        has_root = _add((_members_of_zip if is_zip else _members_of_tar)(archive), files)
    except _DAMAGE:
        raise refusal(DAMAGED) from None
    files.entries = rules.checked(files.entries if has_root else _unwrapped(files.entries))


def _add(members: Iterable[_Member], files: Files) -> bool:
    """Return whether the archive shows that its top is the tree's, as `tar c .` does."""
    has_root, earlier = False, dict[str, Entry]()
    for path, kind, open_member, has_run_bit, target in members:
        has_root |= path.partition("/")[0] in ("", ".git")
        if rules.is_left_out(path) or (kind == "folder" and not path):
            continue
        if not path:
            raise refusal("One of its files has no name.")
        if kind == "file":
            with open_member() as file:
                files.add(path, file, has_run_bit=has_run_bit)
            earlier |= {entry.path: entry for entry in files.entries[-1:]}
        elif kind != "hard link":
            files.entries.append(Entry(path, kind, target=target))
            earlier[path] = files.entries[-1]
        elif (original := earlier.get(rules.clean_path(target))) and original.kind != "folder":
            files.entries.append(original._replace(path=path))
        elif not path.rpartition("/")[2].startswith("._"):
            raise refusal(f"{shown(path)} is a hard link to {shown(target)}, which is not there.")
    return has_root


def _unwrapped(entries: list[Entry]) -> list[Entry]:
    """Without the folder that holds everything, if there is one."""
    tops = {entry.path.partition("/")[0] for entry in entries}
    if len(tops) != 1 or any(each.path in tops and each.kind != "folder" for each in entries):
        return entries
    return [each._replace(path=each.path.partition("/")[2]) for each in entries if "/" in each.path]


class _Guarded:
    """An archive from which its library reads only what is allowed.

    `zipfile` and `tarfile` read into memory as much as a header announces.
    """

    def __init__(self, file: IO[bytes], *, error: str) -> None:
        self._file, self._error = file, error
        self.allowance: int | None = None

    def read(self, size: int = -1) -> bytes:
        if self.allowance is None:
            return self._file.read(size)
        if size > self.allowance:
            raise TooLarge(self._error)
        data = self._file.read(self.allowance if size < 0 else size)
        self.allowance -= len(data)
        if data.count(b"PK\1\2") > rules.MAX_MEMBERS:  # Each would become an object.
            raise TooLarge(rules.TOO_MANY)
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def _members_of_zip(file: IO[bytes]) -> Iterator[_Member]:
    guarded = _Guarded(file, error=rules.TOO_MANY)
    guarded.allowance = _MAX_ZIP_DIRECTORY
    try:
        archive = zipfile.ZipFile(cast(IO[bytes], guarded))
    except (ValueError, NotImplementedError):
        raise refusal(DAMAGED) from None
    guarded.allowance, tally = None, Tally()
    _require_whole(archive.infolist())
    paths = [rules.clean_path(_name_in_zip(info)) for info in archive.infolist()]
    for path, info in zip(paths, archive.infolist(), strict=True):
        if rules.is_left_out(path):
            tally.add("")
        else:
            tally.add(path, size=info.file_size, is_file=not _is_zip_folder(info))
    for path, info in zip(paths, archive.infolist(), strict=True):
        yield _zip_member(archive, info, path)


def _require_whole(infos: list[zipfile.ZipInfo]) -> None:
    # Of a zip that is cut short after a JAR, `zipfile` would read that JAR in its place.
    if min((info.header_offset for info in infos), default=0) not in (0, len(b"PK\7\10")):
        raise zipfile.BadZipFile
    if any(b"PK\1\2" in info.comment for info in infos):  # A damaged length took in the next.
        raise zipfile.BadZipFile


def _name_in_zip(info: zipfile.ZipInfo) -> str:
    if info.flag_bits & _ZIP_UTF8:
        return info.orig_filename
    raw, extra = info.orig_filename.encode("cp437"), info.extra
    while len(extra) >= 4:
        end = 4 + int.from_bytes(extra[2:4], "little")
        # It has a version, the CRC of the name that it stands for, and that name in UTF-8.
        is_name = int.from_bytes(extra[:2], "little") == _ZIP_UNICODE_PATH and end > 9
        if is_name and int.from_bytes(extra[5:9], "little") == zlib.crc32(raw):
            return extra[9:end].decode(errors="surrogateescape")
        extra = extra[end:]
    with suppress(UnicodeDecodeError):
        return raw.decode()  # Finder and `zip` write UTF-8 without the flag.
    return raw.decode("cp850")  # Western Windows. It has the Latin letters of cp437 too.


def _mode_in_zip(info: zipfile.ZipInfo) -> int:
    has_mode = info.create_system in _UNIX_SYSTEMS or info.external_attr & _UNIX_MODE_OF_7ZIP
    return info.external_attr >> 16 if has_mode else 0


def _is_zip_folder(info: zipfile.ZipInfo) -> bool:
    is_marked = info.external_attr & stat.FILE_ATTRIBUTE_DIRECTORY and not info.file_size
    return bool(is_marked or stat.S_ISDIR(_mode_in_zip(info))) or info.filename[-1:] in ("/", "\\")


def _zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, path: str) -> _Member:
    def open_member() -> IO[bytes]:
        if info.flag_bits & _ZIP_ENCRYPTED:
            raise refusal("The archive is encrypted. Make it without a password.")
        # The other methods cannot be unpacked a piece at a time.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise refusal(f"{shown(path)} is not compressed with Deflate. Choose that method.")
        try:
            return archive.open(info)
        except (ValueError, NotImplementedError, OverflowError) as error:
            raise zipfile.BadZipFile from error

    if _is_zip_folder(info) or rules.is_left_out(path):
        return _Member(path, "folder", open_member)
    if stat.S_ISLNK(mode := _mode_in_zip(info)):
        with open_member() as file:
            target = file.read(rules.MAX_PATH_BYTES + 1).decode(errors="surrogateescape")
        return _Member(path, "link", open_member, target=rules.clean_text(target))
    if stat.S_IFMT(mode) not in (0, stat.S_IFREG):
        raise rules.special_file(path)
    return _Member(path, "file", open_member, has_run_bit=bool(mode & stat.S_IXUSR))


def _members_of_tar(file: IO[bytes]) -> Iterator[_Member]:
    """All headers are read first, so that nothing is written of an archive that is too large."""
    is_compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if is_compressed else file
    if b"ustar" not in (first := stream.read(tarfile.BLOCKSIZE)):
        is_empty = first == bytes(tarfile.BLOCKSIZE)
        raise refusal(rules.EMPTY if is_empty else NOT_AN_ARCHIVE)
    stream.seek(0)
    members, end = _listing_of_tar(stream)
    yield from members
    # `tarfile` takes a header that is missing or damaged for the end.
    stream.seek(end)
    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError
    for _ in range(64):  # The padding, after which gzip checks its CRC.
        stream.read(BLOCK)


def _listing_of_tar(stream: IO[bytes]) -> tuple[list[_Member], int]:
    guarded = _Guarded(stream, error="A file in the archive has more than 1 MiB of attributes.")
    guarded.allowance, tally, members = _MAX_TAR_HEADERS, Tally(), []
    try:
        archive = tarfile.TarFile(fileobj=cast(IO[bytes], guarded), encoding="utf-8")
        while info := archive.next():
            vars(archive)["members"].clear()  # Else it keeps every header.
            if len(archive.pax_headers) > 100 or info.size < 0:
                raise tarfile.ReadError
            path = rules.clean_path(info.name)
            is_file = not (info.isdir() or rules.is_left_out(path) or "/._" in f"/{path}")
            pieces = 1 + len(info.sparse or ())
            tally.add(path + info.linkname, size=info.size, is_file=is_file, members=pieces)
            if not info.offset < archive.offset <= rules.MAX_ARCHIVE_BYTES:
                raise TooLarge(rules.TOO_LARGE)
            members.append(_tar_member(archive, stream, info, path))
            guarded.allowance = _MAX_TAR_HEADERS
    except (ValueError, IndexError, RecursionError):
        raise tarfile.ReadError from None
    guarded.allowance = None
    return members, archive.offset


def _tar_member(
    archive: tarfile.TarFile, stream: IO[bytes], info: tarfile.TarInfo, path: str
) -> _Member:
    opener: Any = partial(_open_at, stream, info.offset_data, info.size)
    if info.isdir() or rules.is_left_out(path):  # Git keeps a socket in its folder.
        return _Member(path, "folder", opener)
    if info.issym() or info.islnk():
        target = rules.clean_text(info.linkname)
        return _Member(path, "link" if info.issym() else "hard link", opener, target=target)
    if not info.isreg():
        raise rules.special_file(path)
    if info.issparse():
        info.pax_headers = {}
        opener = partial(archive.extractfile, info)
    return _Member(path, "file", opener, has_run_bit=bool(info.mode & stat.S_IXUSR))


def _open_at(stream: IO[bytes], offset: int, size: int) -> AbstractContextManager[Readable]:
    stream.seek(offset)
    return nullcontext(Part(stream, size))


_TAR_TYPES = {"link": tarfile.SYMTYPE, "folder": tarfile.DIRTYPE}


def write(
    folder: str, entries: Iterable[Entry], read: Callable[[Entry], Iterable[bytes]], time: int
) -> Iterator[bytes]:
    """A tar.gz with everything in one folder, so that `read` gives the same tree again."""
    compressor, ready = zlib.compressobj(1, wbits=31), bytearray()
    for block in _tar(folder, entries, read, time):
        ready += compressor.compress(block)
        if len(ready) >= BLOCK:
            yield bytes(ready)
            ready.clear()
    yield bytes(ready) + compressor.flush()


def _tar(
    folder: str, entries: Iterable[Entry], read: Callable[[Entry], Iterable[bytes]], time: int
) -> Iterator[bytes]:
    for entry in entries:
        info = tarfile.TarInfo(f"{folder}/{entry.path}")
        info.type, info.mode = _TAR_TYPES.get(entry.kind, tarfile.REGTYPE), MODES[entry.kind]
        info.size, info.linkname, info.mtime = entry.size, entry.target, time
        yield info.tobuf(encoding="utf-8")
        if entry.size:
            yield from read(entry)
            yield bytes(-entry.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)
