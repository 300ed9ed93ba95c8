import threading
from hashlib import sha256
from types import SimpleNamespace

from tickwork.common.errors import Outage
from tickwork.common.loops import Backoff
from trigger.node import file_cache

DATA = b"echo hello"
CHECKSUM = sha256(DATA).hexdigest()


def test_a_download_backs_off_with_jitter_until_it_works(tmp_path, monkeypatch):
    waits, woken = [], threading.Semaphore(0)

    def get_blob(*_):
        if len(waits) < 12:
            raise Outage("The line is down.")
        return [DATA]

    monkeypatch.setattr(file_cache, "time", SimpleNamespace(sleep=waits.append))
    link = SimpleNamespace(
        gateway=SimpleNamespace(get_blob=get_blob),
        backoff=lambda name: Backoff(name, 4, clock=lambda: 0),
        release=lambda: None,
    )
    cache = file_cache.FileCache(link, "session", tmp_path, woken.release)

    while not (path := cache.path_of("token", CHECKSUM)):
        assert woken.acquire(timeout=30)

    assert path.read_bytes() == DATA
    assert waits[0] <= 0.1
    assert len({wait for wait in waits[-5:] if 2 <= wait <= 4}) == 5


def test_two_downloads_of_one_file_both_succeed(tmp_path):
    for _ in range(2):
        file_cache.download([DATA], tmp_path / CHECKSUM)

    assert [path.read_bytes() for path in tmp_path.iterdir()] == [DATA]
