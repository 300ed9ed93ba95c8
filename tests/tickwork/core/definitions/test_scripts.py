import hashlib
import io
import random

import pytest

from tests.tickwork.core.support import START, define, request_run, start
from tickwork.common.errors import Invalid, NotFound, TooLarge
from tickwork.core.definitions import scripts
from tickwork.core.models import Blob, Script
from tickwork.core.store import blobs


@pytest.fixture
def upload(project):
    def upload(content, name="job.sh"):
        return scripts.upload(project, name, io.BytesIO(content), by="ann", now=START)

    return upload


def content_of(version):
    return b"".join(blobs.read(version.blob_id))


def test_any_bytes_come_back_as_they_went_in(upload):
    content = random.Random(1).randbytes(1_200_000)
    version, _ = upload(content)
    assert content_of(version) == content
    assert (version.blob.size, version.blob.parts.count()) == (len(content), 3)
    assert version.blob.checksum == hashlib.sha256(content).hexdigest()


def test_each_change_is_a_version_and_each_content_is_stored_once(upload, project):
    uploads = [upload(content) for content in (b"one", b"one", b"two", b"one")]
    upload(b"two", name="copy.sh")
    versions = [(version.number, is_new) for version, is_new in uploads]
    assert versions == [(1, True), (1, False), (2, True), (3, True)]
    assert scripts.find(project, "job.sh").number == 3
    assert Blob.objects.count() == 2


def test_names_are_case_sensitive(upload, project):
    upload(b"lower")
    upload(b"upper", name="JOB.sh")
    assert content_of(scripts.find(project, "job.sh")) == b"lower"
    with pytest.raises(NotFound):
        scripts.find(project, "Job.sh")


@pytest.mark.parametrize(("name", "content"), [("../job.sh", b"x"), ("job.sh", b"")])
def test_a_bad_upload_stores_nothing(upload, name, content):
    with pytest.raises(Invalid):
        upload(content, name)
    assert (Blob.objects.count(), Script.objects.count()) == (0, 0)


def test_a_file_over_the_limit_is_refused_unread(project, tmp_path):
    with (tmp_path / "huge").open("wb") as unreadable:
        unreadable.truncate(200 * 1024 * 1024 + 1)
        with pytest.raises(TooLarge):
            scripts.upload(project, "huge", unreadable, by="ann", now=START)


def test_half_a_file_is_never_used(upload, project):
    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() and Blob.objects.exists():
                raise OSError("the disk failed")
            return super().read(size)

    content = b"x" * 1_000_000
    with pytest.raises(OSError, match="disk"):
        scripts.upload(project, "job.sh", Failing(content), by="ann", now=START)
    assert not Script.objects.exists()
    assert content_of(upload(content)[0]) == content


def test_an_attempt_keeps_the_version_that_was_latest_when_it_started(upload, node):
    upload(b"one")
    task = define(script="job.sh", concurrency=2)
    first = start(node, task)
    request_run(task)
    upload(b"two")
    [second] = node.claim(now=START)
    assert [content_of(a.script_version) for a in (first, second)] == [b"one", b"two"]
