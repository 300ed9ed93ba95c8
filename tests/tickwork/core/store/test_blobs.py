import subprocess
import sys
from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import storage as storage_setting
from tests.support.commands import Commands
from tests.support.proxy import Proxy
from tests.support.teams import api_as, make_project
from tests.tickwork.core.store.support import LARGE, put, read, script
from tests.tickwork.core.support import START, together
from tickwork.common.errors import Conflict, Damaged
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES, transactional
from tickwork.core.definitions import script_deletion, scripts
from tickwork.core.maintenance import diagnostics
from tickwork.core.models import Blob, BlobPart, LooseObject
from tickwork.core.projects import storage
from tickwork.core.store import bucket as s3
from tickwork.core.store import cleanup, content, moving


def in_days(days):
    return database_now() + timedelta(days=days, minutes=1)


def finding():
    return next(each for each in diagnostics._storage())


def test_any_range_comes_back_and_projects_share_nothing(project, place):
    blob, other = put(project, LARGE), put(make_project("shop"), b"small")

    assert put(project, LARGE) == blob
    assert put(project, b"small") != other
    assert (read(blob), read(other), read(put(project, b""))) == (LARGE, b"small", b"")
    for start, end in [(0, 1), (524_287, 524_289), (1_000_000, 10**9), (10**9, 10**10)]:
        assert read(blob, start, end) == LARGE[start:end]
    assert max(map(len, content.read(blob.pk))) == content.PART_BYTES
    assert BlobPart.objects.exists() == (place is None)
    if place:
        assert place.contents() == sorted([LARGE, b"small", b"small"])
        assert all(key.startswith("some/prefix/") for key in place.keys())  # noqa: SIM118


def test_what_nothing_needs_goes_and_its_object_a_day_later(project, bucket):
    project = make_project("default", quotas={"stored": 100})
    kept = script(project, b"needed").blob
    put(project, b"unused")
    cleanup.collect(database_now())
    assert storage.used(project) == 12

    Blob.objects.update(created_at=in_days(-2))
    cleanup.collect(database_now())
    assert (Blob.objects.get(), storage.used(project)) == (kept, 6)
    assert bucket.contents() == [b"needed", b"unused"]  # A backup may still be reading it.

    again = script(project, b"unused", "again.sh").blob
    cleanup.collect(in_days(1))
    assert (bucket.contents(), read(again)) == ([b"needed", b"unused"], b"unused")
    assert not LooseObject.objects.exists()


def test_a_collection_looks_at_few_blobs_in_use_and_in_time_at_all(project, monkeypatch):
    monkeypatch.setattr(cleanup, "NEWEST", 1)
    monkeypatch.setattr(cleanup, "SAMPLE", 2)
    kept = script(project, b"needed").blob
    half_deleted, *_, newest = [put(project, bytes([number])) for number in range(9)]
    Blob.objects.update(created_at=content.IN_USE)
    Blob.objects.filter(pk=half_deleted.pk).update(checksum=None)

    cleanup.collect(START)
    assert not Blob.objects.filter(pk__in=[half_deleted.pk, newest.pk]).exists()
    assert Blob.objects.count() >= 6

    monkeypatch.setattr(cleanup, "NEWEST", 0)
    for hour in range(7):
        cleanup.collect(START + timedelta(hours=hour))
    assert Blob.objects.get() == kept


def test_a_deleted_script_leaves_the_bucket_at_once(project, bucket):
    script(project, b"PASSWORD=hunter2")

    script_deletion.delete(project, "job.sh", None, by="ada", now=database_now())

    assert bucket.keys() == []


def test_an_upload_that_was_killed_leaves_nothing_in_the_bucket(project, bucket, monkeypatch):
    monkeypatch.setattr(s3, "finish", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        put(project, LARGE)
    key = "some/prefix/" + LooseObject.objects.get().bucket_key

    def begun():
        return bucket.client.list_multipart_uploads(Bucket=bucket.name, Prefix=key).get("Uploads")

    assert begun()
    cleanup.collect(in_days(1))
    assert not any([begun(), Blob.objects.exists(), LooseObject.objects.exists()])


@pytest.mark.mysql
def test_a_new_reference_and_a_deletion_never_both_win(project):
    def refer(blob):
        with suppress(Conflict):
            return scripts.add_version(project, "a.sh", blob, by="ada", now=database_now())[0]

    release = transactional(cleanup.release)
    for turn in range(15):
        blob = put(project, data := b"%d" % turn)
        version, _ = together(lambda b=blob: refer(b), lambda b=blob: release([b.pk]))
        assert Blob.objects.filter(pk=blob.pk).exists() == bool(version)
        assert not version or read(blob) == data


def test_an_outage_is_a_503_that_costs_nothing(project, bucket):
    project = make_project("default", quotas={"stored": 100})
    api, path = api_as(project, "admin"), "/projects/default/scripts/job.sh"
    blob = script(project, b"one").blob
    with Proxy(bucket.server.endpoint) as proxy:
        bucket.set(bucket.server.url(bucket.name, proxy.url))
        proxy.cut()

        with pytest.raises(OUTAGES, match="Cannot use the bucket s3://") as outage:
            script(project, b"two")
        assert bucket.server.secret not in str(outage.value)
        assert "bucket" in api.call("GET", path, status=503)["detail"]
        assert storage.used(project) == 3

        proxy.heal()
        assert (read(blob), read(script(project, b"two").blob)) == (b"one", b"two")


def test_the_doctor_finds_wrong_settings_and_a_lost_object(project, bucket):
    blob = put(project, b"one")
    assert finding().status == "ok"
    url = bucket.server.url(bucket.name)
    for wrong, words in [
        ("", "TICKWORK_STORAGE_URL is not set"),
        (url.replace(bucket.server.secret, "wrong-secret"), "SignatureDoesNotMatch"),
        (url.replace(bucket.name, "no-such-bucket"), "NoSuchBucket"),
        (url.replace("/some/", "/other/"), "is missing"),
    ]:
        bucket.set(wrong)
        assert finding().status == "failed"
        assert words in finding().message
    with pytest.raises(Damaged):
        read(blob)


@pytest.mark.parametrize("killed_in", ["checksum_of", "adopt", "delete_parts"])
def test_a_move_survives_a_kill_and_a_reader_goes_on(project, bucket, monkeypatch, killed_in):
    bucket.unset()
    data = LARGE[:1_200_000]
    blob = script(project, data).blob
    bucket.set()
    assert finding().remedy == "Run: tickwork storage move"
    reader = content.read(blob.pk)
    first = next(reader)
    with monkeypatch.context() as patch:
        patch.setattr(content, killed_in, lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            moving.move_all()
    assert read(blob) == data

    assert moving.move_all() == (1, len(data), [])

    cleanup.collect(in_days(1))
    assert first + b"".join(reader) == data
    assert (bucket.contents(), BlobPart.objects.count()) == ([data], 0)
    assert moving.move_all() == (0, 0, [])


def test_a_move_keeps_what_does_not_match_its_checksum(project, bucket, monkeypatch, capsys):
    bucket.unset()
    put(project, b"one").parts.update(data=b"two")
    put(project, b"sound")
    bucket.set()

    cli = Commands(monkeypatch, capsys)

    assert "Left 1 file in the database" in cli("storage", "move", status=1)
    assert (cli.out, BlobPart.objects.count()) == ("Moved 1 file (5B) to the bucket.\n", 1)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("https://bucket", "must look like s3://bucket/prefix"),
        ("s3://host:9000/bucket", "endpoint=https://host:9000"),
        ("s3://bucket?endpoint=host", "endpoint=https://host:9000"),
        ("s3://bucket?endpont=x", "unknown option 'endpont'"),
        ("s3://key@bucket", "both keys or none"),
    ],
)
def test_a_bad_url_is_named(monkeypatch, url, words):
    monkeypatch.setenv("TICKWORK_STORAGE_URL", url)
    with pytest.raises(ImproperlyConfigured, match=words):
        storage_setting.location()


def test_the_library_is_asked_for_and_not_imported_until_it_is_used(monkeypatch):
    monkeypatch.setenv("TICKWORK_STORAGE_URL", "s3://bucket")
    code = (
        "import django, sys; django.setup(); import tickwork.core.store.blobs; "
        "sys.exit('botocore' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setattr(storage_setting, "find_spec", lambda name: None)
    with pytest.raises(ImproperlyConfigured, match="pip install boto3"):
        storage_setting.location()
