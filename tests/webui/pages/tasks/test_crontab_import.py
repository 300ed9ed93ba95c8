import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.webui.pages.support import file_of, problems, words
from tickwork.common.errors import TooLarge
from tickwork.core.models import Task

PATH = "/tasks/~import"
FORM = {
    "text": "@daily echo '<b>' >/dev/null\r\n61 * * * * poll",
    "format": "user",
    "user": "alice",
    "place": "group:default",
    "timezone": "Europe/Berlin",
}


def test_a_preview_comes_before_the_import(console):
    preview = console.post(PATH, FORM)

    assert not Task.objects.exists()
    assert "<b>" not in preview.text
    for text in (
        "At 00:00 every day",
        "Line 2. Bad schedule",
        "/dev/null is",
        "--allow-user alice",
    ):
        assert text in words(preview)

    done = console.post(PATH, FORM | {"confirmed": preview.context["digest"]})

    assert Task.objects.get().paused
    assert "tickwork tasks resume --tag cron:group-default:alice --project default" in words(done)
    assert "nothing new to import" in words(console.post(PATH, FORM))


def test_what_changed_since_the_preview_is_previewed_again(console):
    digest = console.post(PATH, FORM).context["digest"]

    again = console.post(PATH, FORM | {"user": "root", "confirmed": digest})

    assert "as root" in words(again)
    assert not Task.objects.exists()


def test_an_upload_becomes_the_form_s_text(console):
    upload = file_of("shop", "# Büro\r\n@daily root dump\r\n".encode("latin-1"))
    preview = console.post(PATH, FORM | {"format": "system", "file": upload})
    sent = {name: box.text.replace("\n", "\r\n") for name, box in preview.context["boxes"].items()}

    console.post(PATH, sent | {"confirmed": preview.context["digest"]})

    spec = Task.objects.get().spec
    assert (spec.description, spec.user) == ("Büro", "root")
    assert spec.tags == ["cron:group-default:system:shop"]


@pytest.mark.parametrize(
    ("field", "text"),
    [("text", " "), ("user", ""), ("user", "a b"), ("place", ""), ("timezone", "Mars")],
)
def test_a_problem_is_shown_on_its_field(console, field, text):
    assert list(problems(console.post(PATH, FORM | {field: text}))) == [field]


@pytest.mark.parametrize("content", [b"#" * 300_000, b"\x7fELF\0"], ids=["large", "binary"])
def test_a_file_that_is_no_crontab(console, content):
    assert list(problems(console.post(PATH, FORM | {"file": file_of("x", content)}))) == ["file"]


def test_a_preview_s_queries_do_not_grow_with_its_jobs(console):
    def queries(count):
        form = FORM | {"text": "".join(f"@daily job{n}\n" for n in range(count))}
        console.post(PATH, form | {"confirmed": console.post(PATH, form).context["digest"]})
        with CaptureQueriesContext(connection) as made:
            console.post(PATH, form)
        return len(made)

    assert queries(1) == queries(10)


def test_an_import_that_runs_out_of_time_keeps_the_form(console, monkeypatch):
    def give_up():
        raise TooLarge("Nothing was saved.")

    digest = console.post(PATH, FORM).context["digest"]
    monkeypatch.setattr("tickwork.core.importing.crontabs.importing.sparing_leases", give_up)

    page = console.post(PATH, FORM | {"confirmed": digest})

    assert problems(page) == {"text": "Nothing was saved."}
    assert "61 * * * * poll" in page.text
