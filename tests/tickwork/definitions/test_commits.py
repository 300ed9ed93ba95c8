import subprocess

import pytest

from tests.tickwork.definitions.support import read_file
from tickwork.definitions import commits
from tickwork.definitions.commits import Commit

TASKS = "tasks: [{name: job, script: job.sh}]"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Change the jobs")
    return git(folder, "rev-parse", "HEAD")


def found(*paths):
    return commits.find([read_file(str(path)) for path in paths])


@pytest.fixture
def jobs(tmp_path):
    (folder := tmp_path / "repo" / "jöbs").mkdir(parents=True)
    (folder / "tasks.yaml").write_text(TASKS)
    (folder / "job.sh").write_text("true")
    return folder


def test_only_what_could_have_been_sent_makes_a_commit_dirty(jobs):
    (jobs / ".gitignore").write_text("generated.yaml")
    head = commit_all(jobs.parent)
    git(jobs, "checkout", "-q", "--detach")
    for name in ("generated.yaml", "new.yaml"):
        (jobs / name).write_text(TASKS)

    assert found(jobs / "tasks.yaml") == Commit(head, is_dirty=False)
    assert found(jobs / "new.yaml") == found(jobs / "generated.yaml") == Commit(head, is_dirty=True)
    (jobs / "job.sh").write_text("false")
    assert found(jobs / "tasks.yaml") == Commit(head, is_dirty=True)


def test_files_without_one_common_commit_have_none(jobs, tmp_path):
    (tmp_path / "other.yaml").write_text("tasks: []")
    git(jobs.parent, "init", "-q")
    assert found(jobs / "tasks.yaml") == Commit()
    commit_all(jobs.parent)
    assert found(jobs / "tasks.yaml", tmp_path / "other.yaml") == Commit()


def test_ci_names_the_commit_only_of_its_own_checkout_and_only_without_git(
    jobs, tmp_path, monkeypatch
):
    head = commit_all(jobs.parent)
    (tmp_path / "other.yaml").write_text("tasks: []")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(jobs.parent))
    monkeypatch.setenv("GITHUB_SHA", "a" * 40)
    assert found(jobs / "tasks.yaml") == Commit(head)

    monkeypatch.setenv("PATH", str(tmp_path))
    assert found(jobs / "tasks.yaml") == Commit("a" * 40)
    assert found(tmp_path / "other.yaml") == Commit()
