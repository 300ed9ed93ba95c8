"""Tickwork installed outside the checkout, with no compiler, on two builds of Python."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.pythons import of_conda_forge
from tests.support.servers import free_port
from tests.support.up import Up, plain_env
from tickwork.common import release
from webui.server.agent_program import pack, sources

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def from_a_wheel(folder):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder / "dist", ROOT], check=True)
    return next((folder / "dist").glob("*.whl"))


def from_a_git_url(folder):
    """A repository of the files as they are now, committed or not."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    repository = folder / "repository"
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=tests", "-c", "user.email=tests@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run([*git, *step], check=True)
    return f"tickwork @ git+{repository.as_uri()}"


def this_python(_):
    return sys.executable


def newest_of_conda_forge(folder):
    """It is built for an old glibc, so its `os` lacks calls that other builds have."""
    return of_conda_forge("3.14", folder)


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("source", "python"), [(from_a_wheel, newest_of_conda_forge), (from_a_git_url, this_python)]
)
def test_up_works_once_installed(tmp_path, source, python, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run([*UV, "venv", "--python", python(tmp_path), "venv"], check=True)
    pins = ["--constraint", ROOT / "requirements.txt"]
    install = [*UV, "pip", "install", "--python", "venv", *pins, source(tmp_path)]
    subprocess.run(install, check=True, env=plain_env(tmp_path, CC="false"))
    program = tmp_path / "venv" / "bin" / "tickwork"

    with Up(tmp_path, program=program) as up:
        page = httpx.get(up.await_admin_link()).raise_for_status().text
        assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page)
        assert assets
        assert {httpx.get(up.url + asset).status_code for asset in assets} == {200}
        script = b"from tickwork.sdk import checkpoint\ncheckpoint()\nprint('hello')"
        up.api("PUT", "/projects/default/scripts/hello.py", content=script)
        up.await_output(up.start_run("hello", script="hello.py"), "hello\n")
        up.await_output(up.start_run("echo", command="cat", stdin="input"), "input")
        up.await_output(up.start_run("call", http=f"{up.url}/healthz"), "200")
        assert httpx.get(f"{up.url}/agent.pyz").content == pack(sources(release.version()))
        assert "Warning" not in up.role.output

    mysql = {
        "TICKWORK_DATABASE_URL": f"mysql://ada@127.0.0.1:{free_port()}/jobs",
        "TICKWORK_SECRET_KEY": "k" * 50,
    }
    up.env.update(mysql)
    [line] = up.command("migrate").stderr.splitlines()
    assert "driver is missing" in line
