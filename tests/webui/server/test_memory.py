"""Large bodies pass through a worker without staying in it."""

import hashlib
import os

import pytest

from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import ship
from tests.webui.server.support import MIB, P, Web, with_token
from tickwork.core.definitions import scripts

MOST_GROWTH = 40 * MIB
# Storing 200 MB takes hundreds of commits, which is minutes on a busy machine.
PATIENCE = 600

pytestmark = pytest.mark.timeout(PATIENCE)


@pytest.fixture
def small_packets(database_server):
    if database_server:
        database_server.execute(f"SET GLOBAL max_allowed_packet = {MIB}")
    yield
    if database_server:
        database_server.execute("SET GLOBAL max_allowed_packet = DEFAULT")


@pytest.fixture
def web(project, tmp_path):
    with Web(tmp_path) as web:
        web.http.timeout = PATIENCE
        web.http.headers.update(with_token())
        web.http.get(f"{P}/runs").raise_for_status()
        yield web


def digest_of(parts):
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def download(web, path):
    with web.http.stream("GET", path) as response:
        return digest_of(response.raise_for_status().iter_bytes())


@pytest.mark.usefixtures("small_packets")
def test_the_largest_script_goes_up_and_comes_down_in_flat_memory(web, record_property):
    parts = [os.urandom(MIB)] * (scripts.MAX_BYTES // MIB)
    before = web.peak_memory()

    script = web.http.put(f"{P}/scripts/big.jar", content=iter(parts)).raise_for_status().json()

    assert script["checksum"] == download(web, f"{P}/scripts/big.jar") == digest_of(parts)
    record_property("growth", growth := web.peak_memory() - before)
    assert growth < MOST_GROWTH


def test_a_large_log_is_downloaded_in_flat_memory(web, record_property):
    run = request_run(define())
    [attempt] = PaperNode().claim()
    texts = [f"{number:>65535}\n" for number in range(1600)]
    ship(attempt, *texts)
    before = web.peak_memory()

    assert download(web, f"/api/v1/runs/{run.pk}/log") == digest_of(map(str.encode, texts))
    record_property("growth", growth := web.peak_memory() - before)
    assert growth < MOST_GROWTH
