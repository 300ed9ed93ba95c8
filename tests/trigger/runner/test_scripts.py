import codecs
import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tests.trigger.runner.support import temporary_node
from trigger.runner.client import isolates_tasks
from trigger.runner.starts import script_formats
from trigger.runner.starts.scripts import MOST_IDLE_COPIES

SHELL = 'if true; then\n  echo "héllo $1"\nfi\n'
PYTHON = 'import sys\nprint("héllo", sys.argv[1])\n'
SAVED_AS = {
    "unix": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n").replace("\r\n", "\n", 1).encode(),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "blank-line-first": lambda text: f"\n{text}".encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture(scope="module")
def node():
    with temporary_node() as node:
        node.attach()
        yield node


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.sh", SHELL),
        ("job", f"#!/bin/bash -eu\n[[ $- == *u* ]]\n{SHELL}"),
        ("JOB.PY", PYTHON),
        ("job.sh", f"#! /usr/bin/env python3\n{PYTHON}"),
    ],
    ids=["shell", "shebang", "python", "env"],
)
def test_a_script_runs_however_it_was_saved(node, name, text, saved_as):
    script = node.script(name, SAVED_AS[saved_as](text), args=["$HOME; *"])
    assert node.output_of(script=script) == "héllo $HOME; *\n"


def test_a_line_end_on_the_edge_of_a_block_is_converted(tmp_path):
    text = b"\r\n#" + b"\r\n" * 300_000
    (tmp_path / "script").write_bytes(text)
    script_formats.copy_runnable(tmp_path / "script", copy := io.BytesIO())
    assert copy.getvalue() == text.replace(b"\r\n", b"\n")


def test_an_installers_payload_is_untouched(node):
    content = b'#!/bin/sh\ntail -c 4 "$0" | od -An -tx1; exit\n' + b"#" * 300_000 + b"\r\n\0\r"
    assert node.output_of(script=node.script("setup.sh", content)).split() == [
        "0d",
        "0a",
        "00",
        "0d",
    ]


def test_an_explicit_interpreter_comes_before_the_shebang(node):
    script = node.script(
        "job", f"#!/bin/false\n{PYTHON}", interpreter=["python3", "-B"], args=["x"]
    )
    assert node.output_of(script=script) == "héllo x\n"


def test_a_jar_runs_with_java(node, tmp_path):
    (tmp_path / "Job.java").write_text(
        "public class Job { public static void main(String[] args) {"
        ' System.out.println(System.getProperty("greeting", "hello") + " " + args[0]); } }'
    )
    subprocess.run(["javac", "Job.java"], cwd=tmp_path, check=True)
    subprocess.run(["jar", "cfe", "job.jar", "Job", "Job.class"], cwd=tmp_path, check=True)
    jar = node.script("job.jar", (tmp_path / "job.jar").read_bytes(), args=["you"])
    env = {"PATH": str(Path(shutil.which("java")).parent)}
    assert node.output_of(script=jar, env=env) == "hello you\n"
    tuned = replace(jar, interpreter=["java", "-Dgreeting=hi", "-jar"])
    assert node.output_of(script=tuned, env=env) == "hi you\n"


def test_a_new_binary_started_by_20_runs_at_once_is_never_busy(node):
    binary = node.script("echo", Path("/bin/echo").read_bytes() + bytes(20_000_000), args=["ran"])
    orders = [node.order(script=binary) for _ in range(20)]
    node.client.send(*orders)
    assert [node.log(node.ended(order.token).token) for order in orders] == ["ran\n"] * 20


def test_a_running_attempt_keeps_its_version_while_idle_copies_are_dropped(node):
    idle = Path(node.output_of(script=node.script("job", 'echo "$0"')).strip())
    old = node.script("job", 'until [ -e "$SHARED/go" ]; do sleep 0.1; done; tail -c 4 "$0" # old')
    token = node.start(script=old)
    for batch in range(2):
        newer = [node.script("job", f"# {batch} {n}") for n in range(MOST_IDLE_COPIES // 2 + 1)]
        for started in [node.start(script=script) for script in newer]:
            node.ended(started)
    node.run(script=node.script("job", "# last"))
    (node.shared / "go").touch()
    node.ended(token)
    assert node.log(token) == " old"
    assert not idle.exists()


def test_a_task_cannot_edit_its_script(node):
    edit = 'echo exit >> "$0"' + (' || rm -f "$0"' if isolates_tasks() else "")
    assert node.run(script=node.script("job", edit)).exit_code != 0


@pytest.mark.parametrize(
    ("content", "interpreter", "cause"),
    [
        ("#!/opt/none/ruby\n", [], "cannot run /opt/none/ruby: No such file"),
        ("#!/usr/bin/env no-such-language\n", [], "no-such-language is not on the task's PATH"),
        ("true", ["no-such-java", "-jar"], "no-such-java is not on the task's PATH"),
        ("true", ["/etc/passwd"], "cannot run /etc/passwd: Permission denied"),
        (b"MZ\x90\0\3\0", [], "Exec format error"),
    ],
)
def test_a_script_that_cannot_start_says_why(node, content, interpreter, cause):
    ended = node.run(script=node.script("job", content, interpreter=interpreter))
    assert ended.ending == "start_error"
    assert cause in ended.error


def test_a_failed_copy_is_reported_and_tried_again(node):
    script = node.script("job", "echo second try")
    ended = node.run(script=replace(script, path="/no/such/file"))
    assert "cannot be copied" in ended.error
    assert node.output_of(script=script) == "second try\n"
