"""The file `agent.pyz` itself."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.pythons import OLDEST_FOR_AGENTS, python_of
from tests.trigger.agent.support import Machine
from tickwork.common import release
from trigger.agent import code_cache
from webui.server import agent_program

# They are started only on a node that has their packages.
NEED_PACKAGES = ("celery_task", "hive", "sql_drivers", "sql_statements")
SOURCES = agent_program.sources(release.version())
PROGRAM = agent_program.pack(SOURCES)


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return code_cache.unpack(tmp_path_factory.mktemp("home"), PROGRAM)


def test_anybody_gets_the_same_bytes_of_code_alone(client):
    answer = client.get("/agent.pyz")
    assert (answer.status_code, answer.content, answer.cookies) == (200, PROGRAM, {})
    assert all(name.endswith(".py") for name in SOURCES)
    assert not [name for name in SOURCES if name.startswith(("tickwork/core", "trigger/direct"))]


def test_all_of_it_loads_on_the_oldest_python_without_packages(code):
    modules = [
        name.removesuffix(".py").replace("/", ".")
        for name in SOURCES
        if Path(name).stem not in (*NEED_PACKAGES, "__main__", "__init__")
    ]
    load = f"import sys; sys.path.append({str(code)!r}); import {', '.join(modules)}"
    subprocess.run([python_of(OLDEST_FOR_AGENTS), "-I", "-S", "-c", load], check=True)


@pytest.mark.parametrize(
    ("module", "unused"),
    [
        ("trigger.agent.main", {"gzip", "tempfile", "zipfile"}),
        ("trigger.runner.main", {"gzip", "hashlib", "html", "shutil", "subprocess"}),
        ("trigger.runner.spawner", {"dataclasses", "json", "logging", "pathlib"}),
    ],
)
def test_an_idle_agents_processes_load_nothing_large_that_they_seldom_use(code, module, unused):
    root = str(code)
    load = f"import sys; sys.path.append({root!r}); import {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-S", "-c", load], text=True)
    assert unused.intersection(loaded.split()) == set()


def test_the_linter_holds_all_of_it_to_the_oldest_python():
    root = agent_program.PACKAGES
    settings = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["ruff"]
    held = set()
    for pattern in settings["per-file-target-version"]:
        start, _, rest = pattern.replace("**", "**/*.py").partition("{")
        names, _, end = rest.partition("}")
        held.update(path for name in names.split(",") for path in root.glob(start + name + end))
    code = [name for name in SOURCES if Path(name).stem not in ("__init__", "__main__", "release")]
    assert [name for name in code if root / name not in held] == []


def test_too_old_a_python_gets_one_line():
    with Machine(PROGRAM, python_of("2.7")) as machine:
        assert "needs Python 3.9 or later, and this is 2.7." in machine.refusal("--help")


def test_damaged_code_is_unpacked_again_and_only_unused_code_expires(tmp_path, monkeypatch):
    old, new = (agent_program.pack({"a.py": text}) for text in (b"old = 1", b"new = 1"))
    folder = code_cache.unpack(tmp_path, old)
    (folder / "a.py").write_bytes(b"")
    assert (code_cache.unpack(tmp_path, old) / "a.py").read_bytes() == b"old = 1"

    in_use = code_cache.unpack(tmp_path, new)
    assert code_cache.unused(tmp_path) == []
    monkeypatch.setattr(code_cache, "SPARED_SECONDS", -60)
    waits = ["sh", "-c", "echo; read line", str(in_use)]
    with subprocess.Popen(waits, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        user.stdout.readline()
        assert code_cache.unused(tmp_path) == [folder]
