import pytest

from tests.support.domain import PaperNode, define, fresh
from tests.tickwork.core.importing.crontabs.support import order_of, preview_of, said
from tickwork.common.errors import Conflict
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import needs, tasks
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.maintenance import projects
from tickwork.core.models import Definition, Node, Task

TEXT = "@daily backup\n@hourly poll\n"


@pytest.fixture
def bring(project):
    def bring(text=TEXT, **fields):
        return import_crontabs(project, order_of(text, **fields), by="ada", now=database_now())

    return bring


def outcomes(report):
    return [job.outcome for job in report.jobs]


def resume(project, job):
    return tasks.set_paused(project, job.name, False, now=database_now())


def test_tasks_start_paused_and_a_second_import_changes_nothing(bring, project):
    first = bring()
    assert list(Task.objects.values_list("paused", flat=True)) == [True, True]
    resumed = resume(project, first.jobs[0])

    assert outcomes(bring()) == ["unchanged", "unchanged"]
    assert not fresh(resumed).paused
    assert Definition.objects.count() == 2


def test_a_dry_run_saves_nothing(bring):
    assert outcomes(bring(dry_run=True)) == ["new", "new"]
    assert not Task.objects.exists()


def test_a_changed_variable_reaches_the_tasks_that_nobody_edited(bring, project):
    first = bring()
    resumed = resume(project, first.jobs[0])
    edited = define(**first.tasks[1] | {"concurrency": 1})

    assert outcomes(bring(f"A=1\n{TEXT}")) == ["updated", "kept"]
    assert (fresh(resumed).spec.env["A"], fresh(resumed).paused) == ("1", False)
    assert fresh(edited).spec == edited.spec


def test_switching_over_leaves_to_cron_the_jobs_that_stay_watched(bring):
    bring(watch=True)

    assert bring().switch_over == []
    commands = [
        line for step in bring(f"{TEXT}@weekly new\n").switch_over for line in step.commands
    ]
    assert commands[0].endswith("# line 3")


def test_an_unrelated_task_of_the_same_name_is_left_alone(bring):
    other = define(preview_of(TEXT).jobs[0].name)

    report = bring()

    assert ([error.line for error in report.errors], outcomes(report)) == ([1], ["new"])
    assert fresh(other).spec.command == "true"
    assert report.switch_over[1].commands[0].endswith("# line 2")


def test_one_system_crontab_does_not_overwrite_another_s_job(bring):
    bring("DB=a\n@daily root dump", system=True, path="a")

    copy = bring("DB=a\n@daily root dump", system=True, path="copy")
    other = bring("DB=b\n@daily root dump", system=True, path="b")

    assert outcomes(copy) == ["unchanged"]
    assert [error.line for error in other.errors] == [2]
    assert Task.objects.get().spec.env["DB"] == "a"


def test_other_machines_and_users_get_tasks_of_their_own(bring):
    places = [{}, {"node": "web-2"}, {"node": None, "group": "web-1"}, {"user": "bob"}]

    reports = [bring(**place) for place in places]

    assert Task.objects.count() == 8
    assert len({report.tasks[0]["tags"][0] for report in reports}) == 4


def test_the_task_of_a_changed_line_is_pointed_out(bring):
    old = bring().jobs[0]

    assert f"{old.name} came from an earlier" in said(
        bring(TEXT.replace("daily", "weekly")).warnings
    )


def test_an_import_is_all_or_nothing(bring, monkeypatch, transactional_db):
    def fail(task):
        raise Conflict("No.")

    monkeypatch.setattr(needs, "rows_of", fail)  # By then the tasks have been inserted.

    with pytest.raises(Conflict):
        bring()
    assert not Task.objects.exists()


def test_users_that_the_node_does_not_allow_or_know(bring, monkeypatch):
    text = "@daily root a\n@daily nobody b\n@daily no-such-one c"
    assert "no live node named web-1" in said(bring(text, system=True).warnings)
    PaperNode("web-1", users=["nobody"])
    monkeypatch.setattr("socket.gethostname", lambda: Node.objects.get().host)

    report = bring(text, system=True)

    assert report.allow_users == ["no-such-one", "root"]
    assert "add --allow-user no-such-one --allow-user root." in said(report.warnings)
    assert "no-such-one is unknown" in said(report.warnings)
    assert "root is unknown" not in said(report.warnings)
    assert not bring(user="nobody", node=None, group="default").warnings


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_user_that_the_project_is_not_granted_fails_only_those_lines(bring, project, dry_run):
    projects.save("default", {"users": ["nobody"]})
    project.refresh_from_db()

    report = bring("@daily root a\n@daily nobody b", system=True, dry_run=dry_run)

    assert said(report.errors).startswith(
        "line 1: The project default is not granted the user root"
    )
    assert [job.line for job in report.jobs] == [2]
    assert Task.objects.count() == (0 if dry_run else 1)
