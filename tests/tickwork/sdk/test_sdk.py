"""The SDK, and the shell and Java code of docs/guides/sdk.md, in real tasks."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tickwork.sdk
from tests.trigger.runner.support import pass_time, temporary_node
from trigger.runner.protocol import Ended, Status

MANUAL = (Path(__file__).parents[3] / "docs" / "guides" / "sdk.md").read_text()

# Each beats all the time, but passes further checkpoints only once $SHARED/go exists.
PYTHON_JOB = """
import os, time
from tickwork.sdk import checkpoint, progress
os.chdir(os.environ["SHARED"])
checkpoint()
progress(1, 4, "étape 1")
while True:
    with open("beats", "a") as beats:
        beats.write(".")
    time.sleep(0.02)
    if os.path.exists("go"):
        checkpoint()
"""
SHELL_JOB = """
set -eu
cd "$SHARED"
checkpoint
progress 1/4 étape 1
while :; do echo >> beats; sleep 0.02; [ ! -e go ] || checkpoint; done
"""
JAVA_JOB = """
public class Job {
    public static void main(String[] args) throws Exception {
        Path shared = Paths.get(System.getenv("SHARED"));
        Tickwork.checkpoint();
        Tickwork.progress(1, 4, "\\u00e9tape 1");
        while (true) {
            Files.write(shared.resolve("beats"), new byte[1],
                StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            Thread.sleep(20);
            if (Files.exists(shared.resolve("go"))) Tickwork.checkpoint();
        }
    }
}
"""


def example(language):
    """The last in that language: the functions come after the shorter examples."""
    return re.findall(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[-1]


@pytest.fixture
def node():
    with temporary_node() as node:
        node.attach()
        yield node


def start_job(node, language, **options):
    if language == "python":
        return node.start(script=node.script("job.py", PYTHON_JOB), **options)
    if language == "sh":
        return node.start(example("sh") + SHELL_JOB, **options)
    (node.shared / "Job.java").write_text(example("java") + JAVA_JOB)
    subprocess.run(["javac", "Job.java"], cwd=node.shared, check=True, umask=0o022)
    return node.start(f'{shutil.which("java")} -cp "$SHARED" Job', **options)


@pytest.mark.parametrize("language", ["python", "sh", "java"])
def test_a_task_with_checkpoints_pauses_only_at_one(node, language):
    token = start_job(node, language)
    node.status(token, progress=0.25, progress_note="étape 1")

    node.want(token, "paused")
    node.status(token, phase="pause_requested")
    node.wait_for_beats()
    (node.shared / "go").touch()
    node.status(token, phase="paused")
    assert node.stands_still()

    node.want(token, "running")
    node.wait_for_beats()
    node.want(token, "paused")
    node.status(token, phase="paused")
    node.want(token, "stopped")
    ended = node.ended(token)
    assert (ended.ending, ended.progress) == ("stopped", 0.25)


def test_freeze_mode_does_not_wait_for_a_checkpoint(node):
    token = start_job(node, "python", pause_mode="freeze")
    node.status(token, progress=0.25)
    node.want(token, "paused")
    node.status(token, phase="paused")
    node.wait_for_stillness()


def test_checkpoint_mode_never_freezes_and_a_mere_request_stops_no_clock(node):
    token = node.start("sleep 300", pause_mode="checkpoint", timeout=1)
    node.want(token, "paused")
    assert node.ended(token).ending == "timeout"
    assert node.status(token).phase == "pause_requested"


def test_time_at_a_checkpoint_does_not_count_toward_the_timeout(node):
    command = example("sh") + 'until [ -e "$TICKWORK_PAUSE_FILE" ]; do :; done; checkpoint'
    token = node.start(command, pause_mode="checkpoint", timeout=2)
    node.want(token, "paused")
    node.status(token, phase="paused")
    pass_time(2.2)
    assert not node.heard(Ended)
    node.want(token, "running")
    assert node.ended(token).ending == "exited"


def test_records_are_tagged_with_their_thread_and_never_mixed(node):
    job = """
import logging, threading
from tickwork.sdk import LogHandler
def work():
    logger = logging.Logger("own")
    logger.addHandler(LogHandler())
    for _ in range(5):
        logger.warning(threading.current_thread().name * 5000)
for name in "a😀":
    threading.Thread(target=work, name=name).start()
"""
    outputs = node.outputs(node.run(script=node.script("job.py", job)).token)
    for name in "a😀":
        assert "".join(o.text for o in outputs if o.thread == name) == (name * 5000 + "\n") * 5


def test_frequent_progress_is_thinned_and_the_last_value_kept(node):
    job = "from tickwork.sdk import progress\nfor n in range(5001): progress(n, 5000, 'a\\nb' * 99)"
    ended = node.run(script=node.script("job.py", job))
    assert (ended.progress, ended.progress_note) == (1.0, ("a b" * 99)[:200].strip())
    assert len(node.heard(Status)) <= 2 + 4 * (ended.ended_at - ended.started_at)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [("0.5", 0.5), ("7, 5", 1.0), ("-1", 0.0), ("0, 0", 1.0), ("float('nan')", None)],
)
def test_a_miscount_fails_no_job(node, arguments, expected):
    ended = node.run(f'python3 -c "from tickwork.sdk import progress; progress({arguments})"')
    assert (ended.exit_code, ended.progress) == (0, expected)


def test_lines_that_make_no_sense_are_ignored(node):
    nonsense = ["progress nan", "progress 1/0", "progress 2", "progress", "log {", "log [1, 2]"]
    lines = ["progress 0.5", *nonsense, "log " + "[" * 4000, "x" * 100_000, 'log ["t", "\\ud800"]']
    ended = node.run('cat > "$TICKWORK_CONTROL"', stdin="\n".join(lines) + "\n")
    assert (ended.exit_code, ended.progress, node.log(ended.token)) == (0, 0.5, "?")


def test_the_manuals_example_runs_in_a_task_and_outside(node):
    expected = "".join(f"INFO:root:Billing {name}\n" for name in ("ada", "bo", "cy"))
    script = node.script("job.py", example("python"))
    assert node.output_of(script=script, env={"PYTHONPATH": "/its/own"}) == expected
    outside = subprocess.run([sys.executable, script.path], capture_output=True, text=True)
    assert (outside.returncode, outside.stderr) == (0, expected)


def test_the_shell_functions_are_harmless_outside():
    subprocess.run(["sh", "-euc", example("sh") + "checkpoint; progress 1"], check=True)


def test_a_checkpoint_does_not_wait_for_a_runner_that_has_died(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "control")
    (tmp_path / "pause").touch()
    monkeypatch.setenv("TICKWORK_CONTROL", str(tmp_path / "control"))
    monkeypatch.setenv("TICKWORK_PAUSE_FILE", str(tmp_path / "pause"))
    assert tickwork.sdk.checkpoint() is None


def test_the_copy_does_not_hide_a_full_installation(node):
    (node.shared / "tickwork").mkdir()
    (node.shared / "tickwork" / "__init__.py").write_text("print('installed')")
    command = 'PYTHONPATH="$PYTHONPATH:$SHARED" python3 -B -c "import tickwork"'
    assert node.output_of(command) == "installed\n"


def test_the_source_is_python_3_8():
    assert ast.parse(Path(tickwork.sdk.__file__).read_text(), feature_version=(3, 8))
