"""The Dockerfile's steps, with a folder for its root. System packages are only looked up."""

import re
import shutil
import subprocess

import pytest

from tests.deploy.support import DEPLOY, ROOT
from tests.support.up import Up


@pytest.mark.timeout(900)
def test_the_steps_make_an_installation_that_runs_a_task(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    context, prefix = tmp_path / "src", tmp_path / "opt"
    context.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    for step in re.findall(r"^RUN (.+)", dockerfile, re.M):
        if install := re.search(r"apt-get install[^&]+", step):
            subprocess.run(f"{install[0]} --simulate", shell=True, check=True)
        elif "pip" in step:
            here = step.replace("/opt/tickwork", str(prefix))
            subprocess.run(here, shell=True, cwd=context, check=True)
    shutil.rmtree(context)  # The last stage has only the environment.

    with Up(tmp_path, program=str(prefix / "bin/tickwork")) as up:
        up.await_output(up.start_run("hello", command="echo from the image"), "from the image")
    subprocess.run([prefix / "bin/python", "-c", "import MySQLdb"], check=True)
