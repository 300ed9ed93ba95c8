import pytest
from django.db import connection

from tests.support.databases import installation
from tests.support.domain import define, request_run
from tickwork.common.errors import Conflict, Invalid, TickworkError
from tickwork.core.cluster import forwarding, shards
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import schema
from tickwork.core.maintenance.backup import restoring, taking
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.maintenance.retention import housekeeping
from tickwork.core.models import ForwardedRuns, Run
from tickwork.core.reports import change_token
from tickwork.core.runs import control
from tickwork.core.sql import bulk

THERE = {"url": "http://127.0.0.1:8001", "shard": 1, "identity": "a"}


@pytest.fixture
def next_id(project):
    """Requests a run. Afterwards the counter is wound back, for the tests that follow."""
    task = define()
    yield lambda: request_run(task).pk
    Table(Run).empty()
    Table(Run).give_ids_after(0)


def become(settings, number):
    settings.TICKWORK_SHARD = number
    shards.apply_setting()


def test_a_number_set_later_leaves_the_old_ids_alone(next_id, settings):
    old = next_id()
    become(settings, 42)
    become(settings, 42)
    new = next_id()
    assert new == 42_000_000_000_001
    assert (shards.of(old), shards.of(new), shards.current()) == (0, 42, 42)
    assert list(Run.objects.order_by("pk").values_list("pk", flat=True)) == [old, new]


def test_a_setting_that_disagrees_is_refused_and_none_follows_the_database(next_id, settings):
    settings.TICKWORK_SHARD = 3
    with pytest.raises(TickworkError, match=r"is 3, but this database is shard 0.*migrate"):
        schema.require_ready()
    become(settings, 3)
    for other in (0, 4):
        with pytest.raises(Conflict, match=f"is {other}, but this database is shard 3"):
            become(settings, other)
        with pytest.raises(TickworkError, match="this database is shard 3"):
            schema.require_ready()
    become(settings, None)
    schema.require_ready()
    assert next_id() == 3_000_000_000_001


@pytest.mark.parametrize(
    ("imported", "expected"),
    [
        (77, 5_000_000_000_001),
        (4_999_999_999_999, 5_000_000_000_001),
        (6_000_000_000_001, 105_000_000_000_001),
        (304_000_000_000_009, 305_000_000_000_001),
        (305_000_000_000_009, 405_000_000_000_001),
    ],
)
def test_new_ids_are_the_shards_own_and_above_imported_ones(next_id, settings, imported, expected):
    become(settings, 5)
    shards.advance_past(imported)
    shards.advance_past(imported)
    assert next_id() == expected


def test_the_last_era_is_exact_in_javascript_and_its_end_is_an_error(next_id, settings):
    become(settings, 99)
    shards.advance_past(8_900_000_000_000_001)
    assert next_id() == 8_999_000_000_000_001 < 2**53 - shards.BLOCK
    with pytest.raises(Conflict, match="Shard 99 has no run ids left"):
        shards.advance_past(9_000_000_000_000_001)


def test_housekeeping_leaves_a_block_that_is_nearly_full(next_id):
    next_id()
    housekeeping.tidy(database_now())
    assert next_id() < shards.BLOCK
    Table(Run).give_ids_after(shards.NEARLY_FULL)
    next_id()
    housekeeping.tidy(database_now())
    assert next_id() == 100_000_000_000_001


def test_the_jump_outlives_a_crash_of_the_server(next_id, settings, database_server):
    become(settings, 7)
    connection.close()
    if database_server:
        database_server.kill()
        database_server.start()
    assert next_id() == 7_000_000_000_001


def test_a_restored_shard_keeps_its_range(next_id, settings, tmp_path):
    become(settings, 7)
    shards.advance_past(8 * shards.BLOCK)
    before = next_id()
    taking.take(tmp_path / "backup.gz")
    settings.TICKWORK_SHARD = None
    with installation(tmp_path / "restored"):
        restoring.restore(tmp_path / "backup.gz", by="ana")
        after = request_run(define()).pk
        assert (shards.current(), shards.of(after)) == (7, 7)
    assert before + restoring.IDS_SKIPPED <= after < before + shards.BLOCK


def test_exactly_the_runs_that_left_are_forwarded(project):
    first = 3 * shards.BLOCK + 1
    left = range(first, first + 200_000, 3)
    forwarding.record("a", **THERE, run_ids=left)
    forwarding.record("a", **THERE, run_ids=[9, 2])
    forwarding.record("b", url="https://b.test/", shard=2, identity="b", run_ids=[first + 1, 3])

    def owner(run_id):
        return getattr(forwarding.of_run(run_id), "project", None)

    assert [owner(first + step) for step in range(-1, 4)] == [None, "a", "b", None, "a"]
    assert [owner(each) for each in (left[-1], 2, 3, 4, 9)] == ["a", "a", "b", None, "a"]
    assert [owner(each) for each in (0, -1, 2**80)] == [None] * 3
    assert sum(len(row.bits) for row in ForwardedRuns.objects.all()) < 2000
    assert forwarding.of_project("b").url == "https://b.test"
    forwarding.clear("a")
    assert (forwarding.of_project("a"), owner(first), owner(3)) == (None, None, "b")


@pytest.mark.parametrize(
    "url", ["b.test", "ftp://b.test", "http://b/../x", "http://u:p@b.test", "http://b.test:x", ""]
)
def test_an_address_is_a_public_url(url):
    with pytest.raises(Invalid, match="url"):
        forwarding.base_url(url)


def test_nothing_is_forwarded_to_a_shard_of_the_same_number(project):
    with pytest.raises(Invalid, match="Both installations are shard 0"):
        forwarding.record("a", **THERE | {"shard": 0})


def test_the_change_token_of_a_long_queue_is_taken_in_the_last_era(next_id, project):
    shards.advance_past((shards.ERAS - 2) * shards.ERA)
    first, now = Run.objects.get(pk=next_id()), database_now()
    bulk.insert([Run.of(first.task, due_at=now) for _ in range(1100)])
    before = change_token.take(project)

    control.pause(first.pk, by="ada")

    assert change_token.take(project) != before
