"""What holds for every group of commands."""

import shlex
import sys
from pathlib import Path

import pytest
import typer
from django.contrib.auth.models import User

from tests.support.agents import enrol
from tests.support.bundles import zip_of
from tests.support.domain import define
from tests.tickwork.cli.managing.terminal import keyboard
from tests.tickwork.core.alerts.support import add_channel
from tickwork.cli.main import build_app
from tickwork.cli.remote import alerts, members
from tickwork.core.models import AlertEvent, Member, ProjectRole

DESTROYING = {
    ("secrets", "delete"): "KEY",
    ("variables", "delete"): "STAGE",
    ("projects", "delete"): "shop",
    ("members", "remove"): "ana",
    ("token", "revoke"): "ci",
    ("channels", "delete"): "ops",
    ("locks", "delete"): "db",
    ("calendars", "delete"): "closed",
    ("scripts", "delete"): "a.sh",
    ("bundles", "delete"): "etl",
    ("tasks", "delete"): "job",
    ("nodes", "remove"): "far",
}


@pytest.fixture
def one_of_each(cli):
    User.objects.create_user("ana")
    define()
    add_channel()
    enrol("far")
    Path("a.sh").write_text("true")
    Path("etl.zip").write_bytes(zip_of({"a": "b"}))
    for command in [
        "secrets set KEY",
        "variables set STAGE=prod",
        "projects create shop",
        "members add ana --role viewer",
        "token create ci --role viewer",
        "locks set db --capacity 2",
        "calendars create closed",
        "scripts upload a.sh",
        "bundles upload etl.zip",
    ]:
        cli(*command.split(), stdin="hunter2")


def test_every_verb_that_destroys_is_tried_here():
    groups = typer.main.get_command(build_app()).commands
    verbs = {
        (name, verb) for name, each in groups.items() for verb in getattr(each, "commands", ())
    }
    verbs.remove(("nodes", "revoke"))  # The node stays listed, so test_agents.py tries it.

    assert {each for each in verbs if each[1] in ("delete", "remove", "revoke")} == set(DESTROYING)


@pytest.mark.usefixtures("one_of_each")
def test_nothing_is_destroyed_without_a_yes(cli):
    for (group, verb), name in DESTROYING.items():
        before = cli.json(group)
        assert "--yes" in cli(group, verb, name, stdin="y\n", status=2)
        with keyboard("\n") as terminal:
            assert "Cancelled" in cli(group, verb, name, stdin=terminal, status=1)
        assert "missing" in cli(group, verb, "missing", status=2)
        assert "--yes" not in cli.err
        assert cli.json(group, "list") == before

        with keyboard("Y\n") as terminal:
            deleted = cli.json(group, verb, name, stdin=terminal)

        assert name in cli.err
        assert [each for each in before if each != deleted] == cli.json(group) != before


@pytest.mark.usefixtures("one_of_each")
def test_the_shell_completes_names(cli, project, monkeypatch):
    Member.objects.create(project=project, user=User.objects.create_user("a *"), role="viewer")
    monkeypatch.setenv("_TICKWORK_COMPLETE", "complete_bash")

    def complete(line):
        monkeypatch.setenv("COMP_WORDS", f"tickwork {line}")
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ") + 1))
        return cli().split()

    for (group, verb), name in DESTROYING.items():
        assert complete(f"{group} {verb} {name[0]}") == [name]
    assert complete("secrets --project s") == ["shop"]
    assert complete("secrets --project shop delete K") == []
    assert complete("members edit ana --role e") == ["editor"]


def test_the_words_that_are_completed_are_the_servers():
    assert sorted(alerts.EVENTS) == sorted(AlertEvent.values)
    assert sorted(members.ROLES) == sorted(ProjectRole.values)


def test_text_from_the_server_cannot_drive_the_terminal(cli):
    text = "a\x1b]0;b\x07\x9b2J"
    define(description=f"{text}\n", command=text)
    cli("calendars", "create", "closed", "--description", text)
    cli("alerts", "silence", "--everything", "--for=1h", "--reason", text)
    cli("nodes", "hold", "--reason", text)

    for command in [
        "calendars",
        "calendars show closed",
        "alerts silences",
        "tasks show job",
        "nodes",
        "events",
    ]:
        shown = cli(*command.split()) + cli.err
        assert r"a\x1b]0;b\x07\x9b2J" in shown, command
        shown += cli(*command.split(), "--json")
        assert shown.replace("\n", "").isprintable(), command


def test_a_script_is_exact_in_a_pipe_and_harmless_on_a_terminal(cli, monkeypatch):
    Path("a.sh").write_bytes(b"echo \x1b[2J\r\n\ttrue")
    cli("scripts", "upload", "a.sh")

    assert cli("scripts", "show", "a.sh") == "echo \x1b[2J\r\n\ttrue"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli("scripts", "show", "a.sh") == "echo \\x1b[2J\n        true\n"


def test_options_before_the_verb_count_or_are_refused(cli):
    cli("projects", "create", "shop")

    cli("locks", "--project=shop", "set", "db", "--capacity=2")

    assert cli.json("locks") == []
    assert "db" in cli("locks", "--project=shop", "list")
    assert "--project" in cli("secrets", "--project=shop", "rotate", status=2)
    assert "--all" in cli("alerts", "--all", "acknowledge", 1, status=2)


def test_bad_input_is_one_line_and_changes_nothing(cli):
    for command, problem in [
        ("projects edit shpo --weight 2", "no project named 'shpo'"),
        ("projects edit default", "Say what to change"),
        ("projects edit default --quota runing=1", "runing"),
        ("projects edit default --quota running=", "running"),
        ("projects edit default --quota running", "NAME=VALUE"),
        ("projects edit default --group '*' --group a", "no other --group"),
        ("projects edit default --clear weight", "--clear takes"),
        ("projects edit default --user a --clear users", "both"),
        ("projects edit default --retention run_age=1d", "--yes"),
        ("members edit ana --role admin", "no member 'ana'"),
        ("token create ci", "--role"),
        ("token create ci --role boss", "role"),
        ("token create ci --superuser --task job", "--task does not go with --superuser"),
        ("token create ci --superuser --project shop", "--project"),
        ("token create ci --role viewer --expires-in soon", "duration"),
        ("alerts silence --for 1h", "--everything"),
        ("alerts silence --for 1h --task ''", "task"),
        ("calendars create closed --date 2030-02-30", "no such date"),
        ("calendars create closed --file -", "Give a calendar's fields"),
        ("calendars edit closed --add-date 2030-01-01", "no calendar"),
        ("nodes move a", "--group or --reset"),
        ("statistics --since yesterday", "--since"),
    ]:
        assert problem in cli(*shlex.split(command), status=2), command
        assert (cli.out, cli.err.count("\n")) == ("", 1)
    assert all(route.startswith("GET") for route in cli.routes)
