"""New versions of the load's script and bundle. Both hold `probe.py`, and something random."""

import io
import secrets
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from bench.chaos import probe
from bench.chaos.evidence import Version
from bench.chaos.tasks import BUNDLE, SHOP

PATHS = {
    "script": f"/projects/default/scripts/{probe.SCRIPT}",
    "bundle": f"/projects/{SHOP}/bundles/{BUNDLE}",
}
_PROBE = Path(probe.__file__)


class Upload(NamedTuple):
    kind: str
    body: bytes
    checksum: str  # As a task notes it.

    @property
    def path(self) -> str:
        return PATHS[self.kind]

    def as_version(self, number: int) -> Version:
        return Version(self.kind, number, self.checksum)


def new(kind: str, size: int) -> Upload:
    data = secrets.token_hex(size // 2).encode()
    if kind == "script":
        body = _PROBE.read_bytes() + b"# " + data + b"\n"
        return Upload(kind, body, probe.checksum(body))
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        files.write(_PROBE, _PROBE.name)
        files.writestr(probe.FILE, data)
    return Upload(kind, archive.getvalue(), probe.checksum(data))


def checksum_of(kind: str, download: bytes) -> str:
    if kind == "script":
        return probe.checksum(download)
    with tarfile.open(fileobj=io.BytesIO(download)) as files:
        data = next(each for each in files if Path(each.name).name == probe.FILE)
        return probe.checksum(files.extractfile(data).read())
