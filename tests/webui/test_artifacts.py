"""Artifacts in the API, the console and the command line."""

import hashlib
from pathlib import Path
from urllib.parse import quote

import pytest
from django.urls import reverse

from tests.support.artifacts import leave, send
from tests.support.commands import Commands
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import api_as, console_as
from tickwork.client import Client, ClientError
from tickwork.core.models import Artifact, BlobPart

ODD = 'a b/100% "é"\u202f#?;.txt'
FILES = {ODD: b"odd", "empty": b"", "page.html": b"<script>1</script>"}


@pytest.fixture
def run_leaving(project):
    node, task = PaperNode(), define()

    def run_leaving(files, exit_code=0):
        run = request_run(task)
        [attempt] = node.claim()
        leave(attempt, files)
        node.finish(attempt, exit_code=exit_code)
        return run.pk

    return run_leaving


def test_the_api_lists_and_streams_them_and_the_link_lasts(project, run_leaving):
    api, lasting = api_as(project, "viewer"), "/projects/default/tasks/job/artifacts/page.html"
    assert "no run that succeeded" in api.call("GET", lasting, status=404)["detail"]
    run_leaving({"page.html": b"old"})
    path = f"/runs/{run_leaving(FILES)}/artifacts"
    run_leaving({"page.html": b"failed"}, exit_code=1)

    assert api.get(path)["items"] == [
        {
            "name": name,
            "size": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
            "holds_secret": False,
        }
        for name, data in FILES.items()
    ]
    for name, data in FILES.items():
        response, content = api.download(f"{path}/{quote(name)}")
        assert (content, response["Content-Type"]) == (data, "application/octet-stream")
        assert response["Content-Disposition"].startswith("attachment;")
    assert api.download(lasting)[1] == FILES["page.html"]
    for missing in ("/gone", "/%00", "/../log", "?attempt=2"):
        api.call("GET", path + missing, status=404)
    BlobPart.objects.all().delete()
    assert "damaged" in api.call("GET", lasting, status=410)["detail"]


@pytest.mark.parametrize(
    ("name", "data", "shown"),
    [
        ("a.txt", b"<b>\xff", "&lt;b&gt;\ufffd</pre>"),
        ("a.log", "wide".encode("utf-16"), ">wide</pre>"),
        (
            "a.CSV",
            b'\xef\xbb\xbfn;sum\r\n"<a;\r\nb>";1,5\r\n',
            "<td>&lt;a;\r\nb&gt;</td><td>1,5</td>",
        ),
        ("a.csv", b"n\n" + b"1\n" * 100_000, "Only its beginning"),
        ("a.csv", b"\xef\xbb\xbf", "<thead><tr></tr>"),
        ("a.bin", b"\0\1", "not a text file"),
    ],
    ids=["text", "utf-16", "spreadsheet", "long", "blank", "binary"],
)
def test_the_page_previews_text_as_text(project, run_leaving, name, data, shown):
    console, run = console_as(project, "viewer"), run_leaving({name: data, "0": b"other"})

    assert shown in console.get(f"/runs/{run}", {"artifact": name}).text
    assert console.get(f"/runs/{run}/view/{name}").status_code == 404


def test_a_download_stays_in_its_folder(run_leaving, tmp_path, monkeypatch, capsys):
    cli, run = Commands(monkeypatch, capsys), run_leaving(FILES)
    monkeypatch.chdir(tmp_path)
    folder, outside = Path(f"run-{run}"), Path("outside")
    outside.mkdir()
    folder.mkdir()
    (folder / "page.html").symlink_to(tmp_path / "outside" / "victim")
    (folder / "a b").symlink_to(tmp_path / "outside")

    assert "outside run-" in cli("artifacts", "download", run, status=2)
    (folder / "a b").unlink()
    cli("artifacts", "download", run)
    saved = [path for path in folder.rglob("*") if path.is_file()]
    assert {str(path.relative_to(folder)): path.read_bytes() for path in saved} == FILES
    assert "no artifact named 'a'" in cli("artifacts", "download", run, "a", status=2)
    assert [each["path"] for each in cli.json("artifacts", "download", run, "a b/")] == [ODD]

    BlobPart.objects.filter(data=b"odd").update(data=b"bad")
    assert "checksum" in cli("artifacts", "download", run, status=1)
    assert (folder / ODD).read_bytes() == b"odd"
    Artifact.objects.filter(name="empty").update(name="../outside/victim")
    with Client() as client, pytest.raises(ClientError, match="outside"):
        client.download_artifact(run, client.artifacts(run)[0], folder)
    assert not list(outside.iterdir())


def test_a_file_with_a_secret_and_any_copy_of_it_are_for_editors(project, run_leaving):
    node, data = PaperNode("other"), b"<p>hunter2-horse"
    request_run(define("original"))
    [attempt] = node.claim()
    send(attempt, "page.html", data, holds_secret=True)
    node.finish(attempt)
    copy, checksum = run_leaving({"a.txt": data}), hashlib.sha256(data).hexdigest()
    files = [f"/runs/{attempt.run_id}/artifacts/page.html", f"/runs/{copy}/artifacts/a.txt"]
    view = reverse("view_artifact", args=[attempt.run_id, "page.html"])

    for role, may in (("viewer", False), ("operator", False), ("editor", True)):
        api, console = api_as(project, role), console_as(project, role)
        [listed] = api.get(f"/runs/{copy}/artifacts")["items"]
        assert (listed["holds_secret"], listed["sha256"]) == (True, checksum if may else None)
        for path in (*files, "/projects/default/tasks/job/artifacts/a.txt"):
            assert api.download(path)[1] == data if may else api.call("GET", path, status=403)
        for path in (*files, "/tasks/job/artifacts/a.txt", view):
            assert console.get(path).status_code == (200 if may else 403)
        page = console.get(f"/runs/{copy}").text
        assert "may hold a secret" in page
        assert ("hunter2" in page, checksum in page) == (may, may)
