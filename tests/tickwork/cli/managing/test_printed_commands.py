"""A command that is printed for pasting works in the project that it was printed for."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.domain import PaperNode
from tickwork.core.models import Task


@pytest.fixture
def shop(cli):
    cli("projects", "create", "shop", "--group", "default", "--user", "alice")
    return lambda *arguments, **options: cli(*arguments, "--project", "shop", **options)


def paste(cli, printed, start):
    return cli(*shlex.split(re.search(rf"tickwork ({start}[^`\n]*)", printed)[1]))


def apply(shop, task):
    Path("tasks.yaml").write_text(f"tasks: [{task}]")
    shop("apply", "tasks.yaml")


def test_an_import_is_switched_over_and_back(cli, shop):
    printed = shop("import-crontab", "-", "--user=alice", "--group=default", stdin="@daily true\n")

    paste(cli, printed, "tasks resume")
    assert not Task.objects.get(project__name="shop").paused
    paste(cli, printed, "tasks pause")
    assert Task.objects.get(project__name="shop").paused


def test_why_gives_the_command_that_resumes(cli, shop):
    apply(shop, "{name: job, command: x, every: 1h}")
    shop("tasks", "pause", "job")

    paste(cli, shop("why", "job"), "tasks resume")

    assert not Task.objects.get().paused


def test_why_gives_the_commands_that_run_and_list(cli, shop):
    apply(shop, "{name: job, command: x}")
    for _ in range(6):
        paste(cli, shop("why", "job"), "run job")

    assert paste(cli, shop("why", "job"), "runs --task").count("job") == 6


def test_the_parts_of_a_run_are_listed_in_its_own_project(cli, shop):
    apply(shop, "{name: flow, steps: [{name: load, command: x}]}")
    run = cli.json("run", "flow", "--project", "shop")["id"]
    PaperNode().open_parents()

    assert f"`tickwork runs --parent {run} --project shop`" in cli("runs", "show", run)


@pytest.mark.parametrize(
    "kind", ["calendars", "channels", "members", "scripts", "secrets", "tasks", "token"]
)
def test_an_empty_list_says_how_to_add_to_that_project(cli, shop, kind):
    shop(kind)

    assert "--project shop`" in cli.err


def test_default_is_named_as_the_shell_may_choose_another(cli, shop, monkeypatch):
    monkeypatch.setenv("TICKWORK_PROJECT", "shop")

    cli("secrets", "--project", "default")

    assert "`tickwork secrets set NAME --project default`" in cli.err
