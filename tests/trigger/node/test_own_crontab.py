"""A confined task cannot run `crontab`, so its node does that for an import."""

import subprocess
from dataclasses import replace

import pytest

from tickwork.common import node_crontab
from tickwork.core.importing.crontabs import machine
from tickwork.protocol import Assignment, Label
from trigger.agent import flags
from trigger.node.starts import start_order
from trigger.options import from_parsed

READER = Assignment("token", Label(1, 1, ""), command=machine.READ_OWN, user="ana")


@pytest.fixture
def stdin_of(tmp_path, monkeypatch):
    monkeypatch.setattr(node_crontab, "PATH", str(tmp_path))
    node = replace(from_parsed(flags.parse(["--name=far"])), allowed_users=["ana"])

    def stdin_of(assignment, program="echo '@daily backup'", is_confined=True):
        (tmp_path / "crontab").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "crontab").chmod(0o755)
        return start_order(assignment, node, None, None, is_confined).stdin

    return stdin_of


@pytest.mark.parametrize(
    ("program", "texts", "error"),
    [
        (r"printf '@daily caf\303\251 ${HOME}\n'", ["@daily café ${HOME}\n"], ""),
        ("echo no crontab for ana >&2; exit 1", [], ""),
        ("echo not allowed >&2; exit 1", [], "not allowed\n"),
    ],
)
def test_the_reader_leaves_what_its_node_has_read(stdin_of, tmp_path, program, texts, error):
    given, found = stdin_of(READER, program), machine.Findings()

    done = subprocess.run(
        READER.command,
        shell=True,
        input=given,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env={"PATH": "/usr/bin:/bin", "TICKWORK_ARTIFACTS": str(tmp_path)},
    )

    for left in tmp_path.glob(machine.ARTIFACT):
        found.add(left.read_text(), "ana")
    assert not done.stdout
    assert [file.text for file in found.files] == texts
    assert (bool(done.returncode), done.stderr) == (bool(error), error)


def test_no_other_task_is_given_it(stdin_of):
    assert stdin_of(READER)
    assert stdin_of(replace(READER, user=None)) is None
    assert stdin_of(replace(READER, command="cat", stdin="own")) == "own"
    assert stdin_of(READER, is_confined=False) is None
