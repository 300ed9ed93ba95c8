import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    return tmp_path


@pytest.fixture
def cli(project, monkeypatch, capsys):
    from tests.support.commands import Commands  # Django is not set up when this file is read.

    return Commands(monkeypatch, capsys)
