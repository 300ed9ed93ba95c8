"""Writing a file so that a crash leaves either the old one or the whole new one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """When the block ends, the file is in place and on the disk. Only its owner may read it."""
    with tempfile.TemporaryDirectory(prefix=".tickwork-unfinished-", dir=path.parent) as drafts:
        with tempfile.NamedTemporaryFile(dir=drafts, delete=False) as draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
