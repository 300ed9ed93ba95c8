"""The pages of secrets and of calendars."""

import json
import re
from datetime import timedelta

from tests.support.domain import define, fresh
from tests.webui.pages.support import count_queries, form_values, problems, words
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import calendars, secrets
from tickwork.core.models import Calendar, Secret
from webui.pages.resources import calendar_notation

VALUE = "hunter2-first-line"


def test_a_secret_is_set_replaced_and_deleted_and_never_shown(console, project):
    pages = [console.post("/secrets", {"name": "KEY", "value": f"{VALUE}\r\n b "}, follow=True)]
    for name in ("KEY", "no name"):
        pages.append(console.post("/secrets", {"name": name, "value": VALUE}))
        assert list(problems(pages[-1])) == ["name"]
    assert secrets.reveal(project.pk, ["KEY"]) == {"KEY": f"{VALUE}\n b "}

    pages += [console.get("/secrets/KEY"), console.post("/secrets/KEY", {"value": VALUE * 1000})]
    assert list(problems(pages[-1])) == ["value"]
    pages.append(console.post("/secrets/KEY", {"value": VALUE}, follow=True))
    assert secrets.reveal(project.pk, ["KEY"]) == {"KEY": VALUE}
    assert not any(VALUE in page.text for page in pages)

    assert "gone for good" in words(console.get("/secrets/KEY/delete"))
    assert "No secrets yet" in words(console.post("/secrets/KEY/delete", follow=True))
    assert console.get("/secrets/KEY").status_code == 404


def test_what_tasks_use_is_listed_with_them_and_not_deleted(console):
    def add(secret, calendar):
        console.post("/secrets", {"name": secret, "value": VALUE})
        console.post("/calendars/new", {"name": calendar}, follow=True)

    add("KEY", "closed")
    paths = ["/secrets", "/calendars", "/calendars/closed"]
    few = [count_queries(console, path) for path in paths]
    add("OTHER", "other")
    for name in "abcdefg":
        define(name, secrets=["KEY"], calendars=["closed"])

    assert [count_queries(console, path) for path in paths] == few
    for path, name in (("/secrets", "KEY"), ("/calendars", "closed")):
        assert "a , b , c , d , e and 2 more" in words(console.get(path))
        assert "cannot be deleted" in words(console.post(f"{path}/{name}/delete"))
    assert (Secret.objects.count(), Calendar.objects.count()) == (2, 2)


def test_a_calendar_is_typed_as_lines_and_shows_what_it_excludes_next(console):
    day = (database_now() + timedelta(days=30)).date()
    form = {
        "name": "new",
        "timezone": "Europe/Berlin",
        "holidays": "DE-BY, US",
        "dates": f"{day} # stock #1\r\n\r\n2050-12-24 .. 2050-12-31",
        "windows": "0 0 18 ? * 6#2 (quartz) for 2h # patches\r\n2050-03-12 08:00..2050-03-12 12:00",
    }

    page = words(console.post("/calendars/new", form, follow=True))

    assert f"{day:%a} {day.day} {day:%b %Y} stock #1" in page
    assert re.search(r"Fri \d+ \w+ \d+, 18:00 to Fri \d+ \w+ \d+, 20:00 patches", page)
    stored = json.loads(Calendar.objects.get().json)
    assert stored["holidays"][0] == {"country": "DE", "subdivision": "BY"}
    assert stored["dates"][1] == {"start": "2050-12-24", "end": "2050-12-31", "note": ""}
    assert calendar_notation.WINDOWS.write(stored["windows"]).split("\n") == [
        "0 0 18 ? * 6#2 (quartz) for 2h # patches",
        "2050-03-12 08:00:00 .. 2050-03-12 12:00:00",
    ]
    assert "already" in problems(console.post("/calendars/new", {"name": "new"}))["name"]
    assert "No calendars yet" in words(console.post("/calendars/~new/delete", follow=True))


def test_a_bad_calendar_marks_its_field(console):
    bad = {"dates": "Christmas", "windows": "Fridays", "holidays": "XX", "timezone": "Mars"}
    for field, text in bad.items():
        page = console.post("/calendars/new", {"name": "closed", field: text})
        assert list(problems(page)) == [field]
    assert not Calendar.objects.exists()


def test_an_edit_keeps_what_was_not_touched_and_does_not_overwrite_another(console, project):
    data = {"name": "closed", "dates": [{"start": "2030-01-01", "note": "two\nlines"}]}
    calendar, _ = calendars.save(project, data, by="grace", now=database_now())
    form = form_values(console.get("/calendars/closed/edit"), after="<main")

    console.post("/calendars/closed/edit", form | {"description": "first"})
    late = console.post("/calendars/closed/edit", form | {"description": "second"})

    assert "ada changed it" in words(late)
    stored = json.loads(fresh(calendar).json)
    assert (stored["description"], stored["dates"][0]["note"]) == ("first", "two\nlines")
