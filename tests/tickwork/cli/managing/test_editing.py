"""Projects, members, tokens, calendars and silences."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from django.contrib.auth.models import User

from tests.support.domain import PaperNode, define, request_run
from tests.tickwork.core.alerts.support import execute
from tickwork.client import Client
from tickwork.core.accounts import tokens

EXAMPLES = Path(__file__).parents[4] / "examples"


def test_an_edit_of_a_project_keeps_what_it_does_not_name(cli):
    quotas = ["--quota=running=2", "--quota=memory=8GiB", "--quota=cpus=0.5"]
    cli("projects", "create", "shop", "--os-user=shop", "--user=*", "--group=a", *quotas)
    assert "already" in cli("projects", "create", "shop", "--weight=9", status=1)

    changes = ["--quota=running=none", "--clear=os-user", "--retention=log_age=7d", "--yes"]
    shop = cli.json("projects", "edit", "shop", *changes)

    assert [shop[each] for each in ("groups", "users", "os_user", "weight")] == [
        ["a"],
        None,
        None,
        1,
    ]
    shown = cli("projects", "show", "shop")
    assert " cpus=0.5 memory=8GiB\n" in shown
    assert "running" not in shown
    assert "run_age=90d run_count=1000000 log_age=7d" in shown


def test_adding_a_member_again_keeps_their_role(cli):
    User.objects.create_user("ana")
    cli("members", "add", "ana", "--role=admin")

    assert "admin" in cli("members", "add", "ana", "--role=viewer", status=1)
    assert "last admin" in cli("members", "remove", "ana", "--yes", status=1)
    assert cli.json("members", "remove", "ana", "--yes", "--force")["role"] == "admin"


def test_a_token_is_printed_alone_and_held_to_its_tasks(cli, monkeypatch):
    define("pay"), define("other")
    secret = cli("token", "create", "ci", "--role=operator", "--task=pay", "--expires-in=1d")
    (token,) = Client().tokens()
    monkeypatch.setenv("TICKWORK_TOKEN", secret)

    assert "is queued" in cli("run", "pay")
    assert "only these tasks" in cli("run", "other", status=1)
    assert token.tasks == ["pay"]
    assert timedelta(hours=23) < token.expires_at - datetime.now(UTC) < timedelta(hours=24)


def test_tokens_of_one_name_are_revoked_by_id(cli):
    first, second = (cli.json("token", "create", "ci", "--role=viewer") for _ in "12")

    assert f"{first['id']}" in cli("token", "revoke", "ci", "--yes", status=2)
    cli("token", "revoke", first["id"], "--yes")

    assert not tokens.find(first["token"])
    assert tokens.find(second["token"])


def test_superusers_tokens_need_no_server(cli):
    made = cli.json("token", "create", "root", "--superuser")
    assert tokens.find(made["token"]).project is None

    assert [each["name"] for each in cli.json("token", "list", "--superuser")] == ["deploy", "root"]
    assert "--yes" in cli("token", "revoke", "root", "--superuser", status=2)
    cli("token", "revoke", "root", "--superuser", "--yes")

    assert not tokens.find(made["token"])
    assert not cli.routes
    assert made.keys() == cli.json("token", "create", "ci", "--role=viewer").keys()


def test_a_calendar_is_read_from_a_file_and_edited_by_flags(cli):
    told = cli("calendars", "create", "closed", "--file", EXAMPLES / "office-closed.json")
    before = cli.json("calendars", "show", "closed")
    changes = ["--add-date=2031-01-02..2031-01-03", "--add-date=2030-12-24..2030-12-31"]
    changes += ["--remove-date=2030-08-16", "--remove-holidays=DE-BY", "--add-holidays=NO"]

    after = cli.json("calendars", "edit", "closed", *changes)

    assert "Holidays are known for DE-BY" in told
    assert after["dates"] == [
        before["dates"][1],
        {"start": "2031-01-02", "end": "2031-01-03", "note": ""},
    ]
    assert after["holidays"] == [{"country": "NO", "subdivision": None}]
    assert (after["windows"], after["timezone"]) == (before["windows"], "Europe/Berlin")
    assert "2d12h from 0 18 * * FRI" in cli("calendars", "show", "closed")
    assert "2030-08-16" in cli("calendars", "edit", "closed", "--remove-date=2030-08-16", status=2)

    shown = cli("calendars", "show", "closed", "--json")
    assert (
        cli.json("calendars", "edit", "closed", "--file=-", stdin=shown)["dates"] == after["dates"]
    )
    yaml = "\ufeffdescription: 2030\r\nholidays: [{country: NO}]\r\n"
    replaced = cli.json("calendars", "edit", "closed", "--file=-", stdin=yaml)
    assert (replaced["description"], replaced["dates"]) == ("2030", [])


def test_the_list_of_tasks_shows_the_next_run_that_no_calendar_excludes(cli):
    year = define(cron="@yearly").next_due_at.year
    cli("calendars", "create", "closed", f"--date={year}-01-01")
    define(cron="@yearly", calendars=["closed"])

    assert f"{year + 1}-01-01 00:00:00" in cli("tasks")


def test_an_alert_is_silenced_by_its_task_and_event_and_listed_while_open(cli):
    paper, task = PaperNode(), define()
    execute(paper, task, 1)
    (alert,) = cli.json("alerts")

    silence = cli.json("alerts", "silence", alert["id"], "--for=2h")
    execute(paper, task, 0)

    assert (silence["task"], silence["event"], silence["tag"]) == ("job", "failed", None)
    assert cli.json("alerts") == []
    assert "closed" in cli("alerts", "--all")


def test_an_alert_without_a_task_silences_no_others(cli):
    paper = PaperNode()
    cli("submit", "false")
    paper.finish(*paper.claim(), exit_code=1)
    (alert,) = cli.json("alerts")

    assert "--event failed" in cli("alerts", "silence", alert["id"], "--for=2h", status=2)
    assert cli.json("alerts", "silences") == []


def test_a_channel_that_would_miss_alerts_is_warned_of(cli, receiver):
    for command in ["create ops --task=pya", "edit ops --event=late", "show ops", "list"]:
        cli("channels", *command.split(), stdin=receiver.url)

        assert cli.err.startswith("Warning for ops: ")
        assert "pya" in cli.err


def test_stopping_many_runs_fails_if_one_is_left(cli):
    task = define()
    ended, queued = execute(PaperNode(), task, 0), request_run(task)

    assert "1 of 2 runs" in cli("runs", "stop", ended.pk, queued.pk, "--yes", status=1)

    assert f"Left run {ended.pk}" in cli.out
    assert Client().get_run(queued.pk).state == "stopped"


def test_the_client_takes_pythons_types_and_keeps_secrets_out_of_repr(cli):
    client = Client()

    calendar = client.put_calendar("closed", dates=[date(2030, 8, 16)])
    silence = client.silence(timedelta(hours=1))
    token = client.create_token("ci", "viewer")
    channel = client.put_channel("ops", url="https://receiver.invalid/hook")

    assert calendar.dates[0]["start"] == "2030-08-16"
    assert silence.until - silence.created_at == timedelta(hours=1)
    assert token.token not in repr(token)
    assert channel.secret not in repr(channel)
