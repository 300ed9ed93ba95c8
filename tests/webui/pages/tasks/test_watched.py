import re

from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from tests.support.domain import PaperNode
from tests.webui.pages.support import form_values, words
from tests.webui.pages.tasks.test_task_editor import change, create
from tickwork.core.accounts import members
from tickwork.core.db.clock import database_now
from tickwork.core.models import Run, Task, Watch
from tickwork.core.planning.watched_jobs import ping_keys, pings


def ping(action, **fields):
    now = database_now()
    pings.receive(
        [pings.Ping("default", ping_keys.unseal(Watch.objects.get()), action, now, **fields)], now
    )


def test_from_the_form_to_taking_over(console, project):
    create(console, routine="ping", ping_grace="5m", schedule="cron", cron="@daily")
    change(console, ping_command="backup")
    key = ping_keys.unseal(Watch.objects.get())
    members.add(project, ana := User.objects.create_user("ana"), "viewer", by="ada")
    (viewer := Client()).force_login(ana)
    ping("start")
    run_page = f"/runs/{Run.objects.get().pk}"

    assert key in console.get("/tasks/job").text
    assert key not in viewer.get("/tasks/job").text
    assert "Run now" not in words(console.get("/tasks/job")) + words(console.get("/tasks"))
    assert "/stop" not in console.get(run_page).text
    ping("fail", text="disk full")
    assert "it reported a failure" in words(console.get(run_page))
    assert "/rerun" not in console.get(run_page).text
    assert "disk full" in words(console.get(reverse("log_search"), {"text": "disk"}))
    assert console.get("/").status_code == 200

    form = form_values(console.get("/tasks/job/take-over"))
    assert "stays watched" in words(console.post("/tasks/job/take-over", form))
    PaperNode()
    done = console.post("/tasks/job/take-over", form, follow=True)
    assert f"Remove the line with /ping/default/{key[:8]}" in words(done)
    assert Task.objects.get().spec.command == "backup"
    ping("success")
    assert "It still runs elsewhere" in words(console.get("/tasks/job"))


def test_the_import_shows_the_wrapped_crontab(console):
    form = {"text": "@daily backup", "user": "ana", "mode": "watch", "timezone": "UTC"}
    preview = console.post("/tasks/~import", form)
    digest = re.search(r'name="confirmed" value="(\w+)"', preview.text)[1]

    done = console.post("/tasks/~import", form | {"confirmed": digest})

    assert ping_keys.unseal(Watch.objects.get()) in done.text
