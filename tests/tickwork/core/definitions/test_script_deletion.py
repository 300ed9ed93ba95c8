"""A deleted script's content is gone, and what needs a script keeps it."""

import io
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection

from tests.support.domain import PaperNode, define, request_run
from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tests.trigger.node.support import gateway_of
from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import script_deletion, scripts, tasks
from tickwork.core.maintenance.retention import housekeeping, script_versions
from tickwork.core.models import BlobPart, ScriptVersion
from tickwork.core.submitting import requests
from trigger.node import file_cache

LEAK = b"PASSWORD=correct-horse-battery"


@pytest.fixture
def upload(project):
    def upload(content, name="job.sh", **options):
        file, now = io.BytesIO(content), database_now()
        return scripts.upload(project, name, file, by="ada", now=now, **options)[0]

    upload(LEAK)
    return upload


@pytest.fixture
def delete(project):
    return lambda number=None: script_deletion.delete(
        project, "job.sh", number, by="ada", now=database_now()
    )


def contents():
    return {bytes(part.data) for part in BlobPart.objects.all()}


def test_an_old_version_goes_with_its_content_and_the_latest_stays(upload, delete, project):
    define(script="job.sh")
    upload(b"clean")

    delete(1)

    assert contents() == {b"clean"}
    with pytest.raises(NotFound, match="was deleted"):
        scripts.find(project, "job.sh", 1)
    with pytest.raises(Conflict, match="is the latest"):
        delete(2)
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        files = list(database.parent.glob(f"{database.name}*"))
        assert files
        assert not [file for file in files if holds_leak(file)]


def holds_leak(file):
    """By another process: closing the file here would drop this one's locks on it."""
    return subprocess.run(["grep", "-qF", LEAK, file], check=False).returncode == 0


def test_a_new_script_of_that_name_goes_on_with_the_numbers(upload, delete, project):
    upload(b"two")
    delete()
    assert (contents(), list(scripts.listed(project))) == (set(), [])
    with pytest.raises(Invalid, match="no script named"):
        define(script="job.sh")

    version = upload(b"new", expected_version=0)

    assert [each.number for each in scripts.versions_of(version.script)] == [3]


def test_a_task_keeps_its_script(upload, delete):
    workflow([step("a", command=None, script="job.sh")])

    with pytest.raises(Conflict, match="these tasks: flow"):
        delete()
    assert contents() == {LEAK}


@pytest.mark.parametrize("holder", ["attempt", "retry", "later step"])
def test_an_unfinished_run_keeps_the_version_that_it_started_with(upload, delete, holder):
    crew = Crew()
    if holder == "later step":
        run = crew.start(workflow([step("a"), step("b", "a", command=None, script="job.sh")]))
    else:
        run = crew.start(define(script="job.sh", retries=1))
    if holder == "retry":
        crew.end("", exit_code=1)
    upload(b"clean")

    with pytest.raises(Conflict, match=rf"unfinished runs: {run.pk}\."):
        delete(1)


def test_a_queued_one_off_run_keeps_its_script_until_it_has_ended(upload, delete, project):
    run, _ = requests.submit(project, {"script": "job.sh"}, by="ada", now=database_now())
    with pytest.raises(Conflict, match=rf"unfinished runs: {run.pk}\."):
        delete()

    Crew().play()
    delete()

    assert run.attempts.get().script_version.number == 1


def test_the_files_of_test_runs_go_too_but_not_another_scripts(upload, delete, project):
    now = database_now()
    for content in (LEAK, LEAK + b" edited"):
        blob = scripts.store(io.BytesIO(content), now, owner=project)
        scripts.add_draft(project, "job.sh", blob, by="ada", now=now)
    upload(b"shared")
    other = upload(b"shared", "other.sh")
    assert list(script_deletion.copies(project, "job.sh", None)) == [other]

    delete()

    assert contents() == {b"shared"}


def test_content_that_is_deleted_during_an_upload_makes_no_empty_version(upload, delete, project):
    blob = scripts.store(io.BytesIO(LEAK), database_now(), owner=project)
    delete()

    with pytest.raises(Conflict, match="Upload it again"):
        scripts.add_version(project, "other.sh", blob, by="ada", now=database_now())


def test_what_marks_a_deleted_version_expires_unless_a_run_used_it(upload, delete, project):
    request_run(define(script="job.sh"))
    Crew().play()
    tasks.delete(project, "job", by="ada", now=database_now())
    upload(b"two")
    upload(b"three")
    delete()

    script_versions.expire(project, later := database_now() + timedelta(days=1000))
    housekeeping.tidy(later)

    assert sorted(ScriptVersion.with_deleted.values_list("number", flat=True)) == [1, 3]


def test_a_node_purges_its_copy(upload, delete, project, tmp_path):
    upload(b"clean")
    old, new = (tmp_path / scripts.find(project, "job.sh", n).blob.checksum for n in (1, 2))
    for path in (old, new, download := tmp_path / "tmp1234"):
        path.touch()

    delete(1)
    file_cache.purge(gateway_of(PaperNode().name), tmp_path)

    assert set(tmp_path.iterdir()) == {new, download}
