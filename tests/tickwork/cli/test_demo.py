import os

import pytest

from tests.support.servers import HOST, free_port
from tests.support.up import Up, plain_env
from tests.support.waiting import wait_until
from tickwork.cli.server import demo, demo_tasks
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import Run, Task


def test_the_demo_comes_alive_apart_from_the_real_installation(tmp_path, monkeypatch):
    real = {
        "TICKWORK_DATABASE_URL": f"mysql://ada@{HOST}:{free_port()}/jobs",
        "TICKWORK_REDIS_URL": "not even a URL",
    }
    monkeypatch.setattr("tests.support.up.plain_env", lambda folder: plain_env(folder, **real))

    with Up(tmp_path, "--demo") as up:
        up.env = {**up.env, **dict.fromkeys(real, ""), "TICKWORK_HOME": f"{tmp_path}/home-demo"}

        def total():
            return up.api("GET", "/projects/default/statistics").json()["total"]

        wait_until(lambda: total()["runs"]["succeeded"] and total()["causes"], "counted runs")
        [chatty, *_] = up.api("GET", "/projects/default/runs?task=import-orders").json()["items"]
        up.await_output(chatty["id"], "\033[32mok")
        wait_until(lambda: len(up.api("GET", "/nodes").json()["items"]) == 4, "the web servers")

    assert f"Its data is in {tmp_path}/home-demo" in up.role.output
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("real", [".", "../real/", "../real/inner/.."])
def test_the_demos_folder_is_never_inside_the_real_one(tmp_path, monkeypatch, real):
    (tmp_path / "real").mkdir()
    monkeypatch.chdir(tmp_path / "real")
    monkeypatch.setattr(os, "environ", {"TICKWORK_HOME": real, "TICKWORK_SECRET_KEY": "k"})

    demo.isolate()

    assert os.environ == {"TICKWORK_HOME": f"{tmp_path}/real-demo"}


def test_the_demo_invents_no_history_and_keeps_a_visitors_changes(project, django_user_model):
    demo.furnish()
    assert {run.state for run in Run.objects.all()} == {"queued"}
    assert not django_user_model.objects.exists()
    tasks.delete(project, "check-website", by="ada", now=database_now())

    demo.furnish()

    assert Task.objects.existing().count() == len(demo_tasks.TASKS) - 1
