import pytest

from tests.support.domain import define
from tests.webui.pages.support import count_queries, file_of, form_values, problems, words
from tickwork.core.definitions import script_text, scripts
from tickwork.core.models import Blob
from tickwork.core.store import blobs


def upload(console, **fields):
    return console.post("/scripts", fields, follow=True)


def test_each_change_is_a_new_version(console):
    assert "job.sh is stored as version 1." in words(upload(console, file=file_of()))
    assert "has not changed" in words(upload(console, file=file_of()))

    page = upload(console, file=file_of("my job.txt", b"new"), script_name="job.sh")

    assert "job.sh 2 3 bytes" in words(page)


@pytest.mark.parametrize(
    ("name", "content", "field", "message"),
    [
        ("my job.sh", b"x", "script_name", "'my job.sh' cannot name a script"),
        ("job.sh", b"", "file", "empty"),
        ("job.sh", b"x" * 11, "file", "at most 200 MB"),
    ],
)
def test_a_bad_file_is_refused_on_its_field(console, monkeypatch, name, content, field, message):
    monkeypatch.setattr(scripts, "MAX_BYTES", 10)

    assert message in problems(upload(console, file=file_of(name, content)))[field]
    assert not Blob.objects.exists()


def test_a_script_leads_to_a_task_that_runs_it(console):
    assert "/tasks/new?script=job.sh" in upload(console, file=file_of()).text

    values = form_values(console.get("/tasks/new?script=job.sh"))

    assert (values["routine"], values["script"]) == ("script", "job.sh")


def stored(project):
    latest = scripts.find(project, "job.sh")
    return latest.number, b"".join(blobs.read(latest.blob_id))


def edit(console, text, version=1):
    return console.post("/scripts/job.sh", {"text": text, "version": version}, follow=True)


@pytest.mark.parametrize(
    ("content", "edited"),
    [(b"a\nb", b"a\nc"), (b"\xef\xbb\xbfa\r\nb", b"\xef\xbb\xbfa\r\nc")],
)
def test_the_editor_keeps_a_files_manner(console, project, content, edited):
    upload(console, file=file_of(content=content))

    assert "has not changed" in words(edit(console, "a\r\nb"))
    edit(console, "a\r\nc")

    assert stored(project) == (2, edited)


@pytest.mark.parametrize(
    "content",
    [b"a\0", b"\xe9", b"a\rb", pytest.param(b"x" * (script_text.MAX_BYTES + 1), id="large")],
)
def test_what_a_text_box_would_spoil_is_not_opened(console, content):
    upload(console, file=file_of(content=content))

    assert "Not opened in the editor" in words(console.get("/scripts/job.sh"))


def test_a_new_script_does_not_replace_an_old_one(console, project):
    console.post("/scripts/new", {"name": "job.sh", "text": "one\r\n"})

    page = console.post("/scripts/new", {"name": "job.sh", "text": "two"})

    assert "already" in problems(page)["name"]
    assert stored(project) == (1, b"one\n")


def test_a_conflict_is_shown_and_a_version_restored(console, project):
    upload(console, file=file_of(content=b"first"))
    edit(console, "theirs")

    page = words(edit(console, "mine"))
    assert all(text in page for text in ("ada saved version 2", "+ theirs", "mine"))
    assert "+ first" in words(console.get("/scripts/job.sh/versions/1?from=2"))

    console.post("/scripts/job.sh/versions/1/restore?latest=1")
    assert stored(project) == (2, b"theirs")
    console.post("/scripts/job.sh/versions/1/restore?latest=2")
    assert stored(project) == (3, b"first")


def test_the_pages_name_the_tasks_in_a_fixed_number_of_queries(console):
    upload(console, file=file_of())
    define("a", script="job.sh")
    before = [count_queries(console, path) for path in ("/scripts", "/scripts/job.sh")]
    for name in "bcdef":
        define(name, command=None, steps=[{"name": "step", "script": "job.sh"}])
        console.post("/scripts", {"file": file_of(f"{name}.sh")})
        console.post("/scripts", {"file": file_of(content=name.encode())})

    assert [count_queries(console, path) for path in ("/scripts", "/scripts/job.sh")] == before
    assert "a , b , c , d , e and 1 more" in words(console.get("/scripts"))
