"""A backup and a project's move carry the bucket's content, and share no object with it."""

from datetime import timedelta

import pytest

from settings import environment
from tests.support.databases import installation, new_url
from tests.tickwork.core.maintenance.transfer.support import small_shop
from tests.tickwork.core.store.support import LARGE, read, script
from tickwork.common.errors import Conflict
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.maintenance.backup import restoring, taking
from tickwork.core.models import BlobPart, Project
from tickwork.core.store import cleanup

FILES = {"old.sh": b"in the database", "large.bin": LARGE, "small.sh": b"in the bucket"}


def fill(project, bucket):
    bucket.unset()
    for name, data in FILES.items():
        script(project, data, name)
        bucket.set()


def found_in(name):
    return {each: read(scripts.find(Project.named(name), each).blob) for each in FILES}


def test_a_backup_restores_into_either_place(project, bucket, tmp_path, database_server):
    fill(project, bucket)
    file, key = tmp_path / "backup.gz", environment.secret_key()
    taking.take(file)

    with installation(tmp_path / "same-bucket"):
        restoring.restore(file, by="ana", old_keys=[key])
        assert (found_in("default"), BlobPart.objects.count()) == (FILES, 1)
        assert len(bucket.keys()) == 4
    bucket.unset()
    with installation(tmp_path / "no-bucket", new_url(database_server)):
        restoring.restore(file, by="ana", old_keys=[key])
        assert found_in("default") == FILES


def test_a_backup_says_what_the_bucket_has_lost(project, bucket, tmp_path):
    script(project, b"one")
    bucket.client.put_object(Bucket=bucket.name, Key=bucket.keys()[0], Body=b"two")

    with pytest.raises(Conflict, match=r"does not match.*--lose-files"):
        taking.take(file := tmp_path / "backup.gz")
    assert not file.exists()
    assert taking.take(file, may_lose_files=True).lost_files == 1


def test_a_project_takes_its_content_along_and_leaves_no_object(here, there, bucket):
    small_shop()
    fill(Project.named("shop"), bucket)
    old_keys = set(bucket.keys())

    here.move_to(there)
    cleanup.collect(database_now() + timedelta(days=2))

    assert not old_keys & set(bucket.keys())
    with there:
        assert found_in("shop") == FILES
