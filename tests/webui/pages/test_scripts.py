import pytest

from tests.webui.pages.support import file_of, form_values, problems, words
from tickwork.core import scripts
from tickwork.core.models import Blob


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
