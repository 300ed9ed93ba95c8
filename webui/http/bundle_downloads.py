"""A bundle's files, as both the API and the console give them out."""

from collections.abc import Iterable, Iterator

from django.http import StreamingHttpResponse

from tickwork.bundles import archives, differences
from tickwork.bundles.manifest import Entry
from tickwork.common.errors import Forbidden, NotFound
from tickwork.core.accounts.actors import Rank
from tickwork.core.definitions import bundles
from tickwork.core.models import BundleVersion
from webui import policy
from webui.http.streams import stored_file


def archive(version: BundleVersion, rank: Rank) -> StreamingHttpResponse:
    name, files = version.bundle.name, bundles.files_of(version)
    _require_readable(files.entries, rank)  # Without those files, it would be another bundle.
    parts = archives.write(name, files.entries, files.read, int(version.created_at.timestamp()))
    return _attachment(parts, f"{name}.tar.gz", version)


def file(version: BundleVersion, path: str, rank: Rank) -> StreamingHttpResponse:
    files = bundles.files_of(version)
    if not (entry := files.find(path)).sha256:
        raise NotFound(f"{path!r} is {differences.describe(entry)}, and has no content.")
    _require_readable([entry], rank)
    name = "".join(each for each in path.rpartition("/")[2] if each.isprintable())
    response = _attachment(files.read(entry), name, version)
    response["Content-Length"] = entry.size
    return response


def _require_readable(entries: Iterable[Entry], rank: Rank) -> None:
    if why := policy.why_withheld_of_bundle(rank, entries):
        raise Forbidden(why)


def _attachment(parts: Iterator[bytes], name: str, version: BundleVersion) -> StreamingHttpResponse:
    response = stored_file(parts, name)
    response["ETag"] = f'"{version.number}"'
    return response
