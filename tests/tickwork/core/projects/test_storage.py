"""The quota of stored bytes, and whose a file is."""

import io
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.teams import make_project
from tests.tickwork.core.support import START, define, start, together
from tickwork.common.errors import OverQuota
from tickwork.core.definitions import scripts
from tickwork.core.logs import logs
from tickwork.core.logs.log_quota import ROOM_TO_GO_ON
from tickwork.core.maintenance.retention import housekeeping
from tickwork.core.models import Attempt, Blob, LogChunk
from tickwork.core.models.projects import Storage
from tickwork.core.projects import storage
from tickwork.core.reports import gauges


def allow(size):
    return make_project("default", quotas={"stored": size})


def upload(project, content, name="job.sh"):
    return scripts.upload(project, name, io.BytesIO(content), by="ada", now=START)


def ship(attempt, *texts, first=1, stream="stdout"):
    common = {"token": attempt.token, "at": START, "stream": stream, "thread": ""}
    pieces = [logs.Piece(seq=seq, text=text, **common) for seq, text in enumerate(texts, first)]
    logs.ship(pieces, logs.cursor_of(attempt.token))


def log(attempt):
    return "".join(logs.pages(attempt.pk))


def notice(size, quota):
    missing = f"at least {size} bytes of output are missing here"
    return f"[tickwork] {missing}: the project may store only {quota}\n"


def test_what_was_stored_before_the_quota_is_counted_in_bytes(project, node):
    upload(project, b"12345"), upload(project, b"12345", "twin.sh")
    upload(make_project("other"), b"not ours")
    attempt = start(node, define())
    ship(attempt, "é\0\n", *["x"] * 50)
    ship(attempt, "[tickwork] a notice\n", first=52, stream="system")
    ship(start(node, define(project="other")), "not ours")

    assert storage.used(project) is None
    assert storage.used(allow(1000)) == 5 + 4 + 50
    assert storage.used(allow(None)) is None
    assert not Storage.objects.exists()


def test_an_upload_past_the_quota_stores_nothing_and_known_content_is_free(project):
    team = allow(10)
    upload(team, b"123456")

    with pytest.raises(OverQuota, match="may store 10B and has 4B left"):
        upload(team, b"12345")
    upload(team, b"1234")
    upload(team, b"123456", "twin.sh")

    assert (Blob.objects.count(), storage.used(team)) == (2, 10)
    assert [gauge.name for gauge in gauges.reached(team)] == ["stored"]


def test_a_pending_upload_counts_until_it_is_tidied_away(project):
    team = allow(10)
    scripts.store(io.BytesIO(b"123456"), START, owner=team)
    assert storage.used(team) == 6

    housekeeping.tidy(START + timedelta(days=2))

    assert storage.used(team) == 0


def test_output_past_the_quota_is_left_out_and_the_log_says_how_much(project, node):
    team, attempt = allow(10), start(node, define())

    ship(attempt, "one\n", "two", " and three\n", "4\n")
    ship(attempt, "4\n", "five\n", first=4)  # One of them for the second time.
    node.finish(attempt, log_chunks=5, now=START)

    assert log(attempt) == "one\ntwo\n" + notice(18, "10B")
    assert storage.used(team) == 7
    ended = Attempt.objects.with_log_complete().get()
    assert (ended.state, ended.log_complete) == ("succeeded", True)
    assert LogChunk.objects.latest("seq").lines_so_far == 3


def test_output_goes_on_once_there_is_room_and_other_projects_lose_none(project, node):
    make_project("other")
    ours, theirs = start(node, define()), start(node, define(project="other"))
    allow(0)
    common = {"seq": 1, "at": START, "stream": "stderr", "thread": "", "text": "first\n"}

    both = [logs.Piece(token=each.token, **common) for each in (ours, theirs)]
    logs.ship(both, logs.cursor_of("journal"))
    allow(ROOM_TO_GO_ON)
    ship(ours, "second\n", first=2)

    assert (log(ours), log(theirs)) == (notice(6, "0B") + "second\n", "first\n")


def test_a_recount_keeps_what_is_shipped_meanwhile(project, node, monkeypatch):
    team, attempt = allow(100), start(node, define())
    ship(attempt, "12345")
    Storage.objects.update(used=77, is_counted=False)
    size_of = storage.size_of

    def ship_and_measure(chunks):
        ship(attempt, "678", first=2)
        return size_of(chunks)

    monkeypatch.setattr(storage, "size_of", ship_and_measure)
    housekeeping.tidy(START)

    assert (storage.used(team), Storage.objects.get().is_counted) == (8, True)


def test_without_a_quota_shipping_asks_nothing_about_it(project, node):
    attempt = start(node, define())

    with CaptureQueriesContext(connection) as queries:
        ship(attempt, "one\n")

    assert not [query for query in queries if "tickwork_storage" in query["sql"]]
    assert len([query for query in queries if "tickwork_logchunk" in query["sql"]]) == 1


@pytest.mark.mysql
def test_shippers_and_uploads_together_never_pass_the_quota(project, node):
    team, task = allow(35), define(concurrency=None)

    def try_upload(number):
        with suppress(OverQuota):
            for turn in range(5):
                upload(team, f"{number}{turn:9}".encode())

    shippers = [partial(ship, start(node, task), *["123456789\n"] * 2) for _ in range(4)]
    together(*shippers, *(partial(try_upload, number) for number in range(3)))

    of_files = sum(Blob.objects.values_list("size", flat=True))
    assert storage.used(team) == of_files + storage.size_of(LogChunk.objects.all()) == 30
