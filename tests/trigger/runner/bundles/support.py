"""A real runner, with bundles put straight into its cache."""

import os
import shutil
import sys
from hashlib import sha256
from pathlib import Path

from tickwork.bundles.manifest import Entry, Manifest, Pack
from trigger.runner.bundles.cache import Cache
from trigger.runner.protocol import BundleFiles, CacheSettings

SHOP, CRM = ["shop", "ab" * 16], ["crm", "cd" * 16]
BUILDING = "Building an environment"


def entry_of(path, content):
    if isinstance(content, Path):
        return Entry(path, "link", target=str(content))
    kind = "program" if content.startswith(b"#!") else "file"
    return Entry(path, kind, len(content), sha256(content).hexdigest())


def fill(cache, files):
    """A `Path` stands for a link."""
    files = {p: c.encode() if isinstance(c, str) else c for p, c in sorted(files.items())}
    data = b"".join(content for content in files.values() if isinstance(content, bytes))
    packs = [data[: len(data) // 2], data[len(data) // 2 :]]
    manifest = Manifest(
        [entry_of(*each) for each in files.items()],
        [Pack(sha256(pack).hexdigest(), len(pack)) for pack in packs],
    ).write()
    checksum = sha256(manifest).hexdigest()
    entry = cache.hold(f"bundle-{checksum}")
    entry.files.mkdir(0o700, exist_ok=True)
    for blob in () if entry.record() else (manifest, *packs):
        (entry.files / sha256(blob).hexdigest()).write_bytes(blob)
    entry.complete({"size": len(data), "bundle": checksum})
    entry.release()
    return BundleFiles(entry.path.name, checksum)


class Jobs:
    def __init__(self, node, index):
        self.node, self.index = node, index
        self.cache = Cache(node.shared.parent / "cache", 2**30)
        self.uv = str(node.shared / "uv")  # The checkout may be out of a task's reach.
        original = Path(sys.executable).with_name("uv")
        try:
            os.link(original, self.uv)
        except OSError:
            shutil.copy(original, self.uv)

    def start(self, files, command=None, *, env=None, seconds=120, most=2**30, **options):
        settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": self.index.url}
        return self.node.start(
            command,
            bundle=files and fill(self.cache, files),
            cache=CacheSettings(str(self.cache.folder), most, seconds, self.uv),
            env=settings | (env or {}),
            **{"project": SHOP, "written_env": {}} | options,
        )

    def output_of(self, token):
        ended = self.node.ended(token)
        assert ended.exit_code == 0, (ended.error, self.node.log(token))
        return self.node.log(token)

    def run(self, *arguments, **options):
        return self.output_of(self.start(*arguments, **options))

    def error_of(self, token):
        ended = self.node.ended(token)
        assert ended.ending == "start_error", (ended, self.node.log(token))
        return ended.error

    def error(self, *arguments, **options):
        return self.error_of(self.start(*arguments, **options))

    def built(self):
        names = (path.name for path in self.cache.folder.iterdir())
        return [name for name in names if not name.startswith("bundle-")]
