"""Keeping the cache of bundles within its size, and free of what has been deleted."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from tickwork.common.loops import Loop
from tickwork.protocol import Gateway
from trigger.node.file_cache import UNUSED_FOR, deleted_among
from trigger.node.link import Link
from trigger.runner.bundles.cache import Cache


def loop(link: Link, cache: Cache) -> Loop:
    return link.loop("Purging bundles", lambda: purge(link.gateway, cache), link.purge_interval)


def purge(gateway: Gateway, cache: Cache) -> None:
    if cache.folder.exists():
        os.utime(cache.folder)
        cache.trim()
        _remove_abandoned(cache)
        cache.remove_bundles(set(deleted_among(gateway, sorted(cache.bundles()))))


def _remove_abandoned(cache: Cache) -> None:
    """Under root the caches lie outside the data folders, and so outlast a node that is removed."""
    for folder in cache.folder.parent.glob("node-" + "[0-9a-f]" * 16):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - UNUSED_FOR:
                Cache(folder, most_bytes=-1).trim()
                folder.rmdir()
