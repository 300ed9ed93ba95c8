"""A bucket that has been emptied."""

from django.urls import reverse

from tests.support.artifacts import leave
from tests.support.bundles import content_of, put_bundle
from tests.support.commands import Commands
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import api_as, console_as
from tests.tickwork.core.store.support import LARGE, put, read, script
from tickwork.core.definitions import bundles, scripts
from tickwork.core.models import BlobPart
from tickwork.core.store import artifacts, blobs


def lose_all(place):
    """In the database, that is what a backup with `--lose-files` gives."""
    if place:
        place.empty()
    else:
        BlobPart.objects.all().delete()


def run_leaving(node, task, files):
    run = request_run(task)
    [attempt] = node.claim()
    leave(attempt, files)
    node.finish(attempt)
    run.refresh_from_db()
    return run


def test_content_that_is_sent_again_is_stored_again(project, place):
    node, task, files = PaperNode(), define(), {"small": b"small", "large": LARGE}
    blob, bundle = put(project, b"one"), put_bundle(project, "etl", {"a": "b"})
    earlier = run_leaving(node, task, files)
    lose_all(place)

    later = run_leaving(node, task, files)

    for run in (earlier, later):
        found = artifacts.of_run(run).files
        assert {file.name: b"".join(blobs.read(file.blob_id)) for file in found} == files
    assert put(project, b"one") == blob
    assert read(blob) == b"one"
    assert put_bundle(project, "etl", {"a": "b"}) == bundle
    assert content_of(bundle) == {"a": b"b"}


def test_pages_and_routes_say_that_it_is_missing(project, bucket):
    run = run_leaving(PaperNode(), define(), {"a.txt": b"text"})
    for text in ("old", "new"):
        script(project, text.encode())
        put_bundle(project, "etl", {"a": text})
    bucket.empty()
    console, api = console_as(project, "admin"), api_as(project, "admin")

    for path, status in [
        (reverse("script", args=["job.sh"]), 200),
        (reverse("script_version", args=["job.sh", 2]), 200),
        (reverse("bundle", args=["etl"]), 410),
        (reverse("bundle_version", args=["etl", 2]), 410),
        (reverse("download_bundle", args=["etl", 2]), 410),
        (reverse("artifact", args=[run.pk, "a.txt"]), 410),
    ]:
        page = console.get(path)
        assert (page.status_code, b"missing from the storage" in page.content) == (status, True)
    for path in ("scripts/job.sh/versions/2", "bundles/etl/files", "tasks/job/artifacts/a.txt"):
        assert "missing" in api.call("GET", f"/projects/default/{path}", status=410)["detail"]


def test_an_apply_replaces_what_is_lost(project, bucket, tmp_path, monkeypatch, capsys):
    cli, tasks = Commands(monkeypatch, capsys), tmp_path / "tasks.yaml"
    (tmp_path / "etl").mkdir()
    (tmp_path / "etl" / "same").write_text("same")
    tasks.write_text(
        "tasks:\n- {name: a, script: ./job.sh}\n- {name: b, command: ls, bundle: ./etl}\n"
    )
    for text in ("echo old", "echo new"):
        bucket.empty()
        (tmp_path / "job.sh").write_text(text)
        (tmp_path / "etl" / "changed").write_text(text)
        cli("apply", tasks)

    assert read(scripts.find(project, "job.sh").blob) == b"echo new"
    assert content_of(bundles.find(project, "etl")) == {"same": b"same", "changed": b"echo new"}
