"""The client commands against a real `up`, with no setting but the data folder."""

import json
import os
import pty
import pwd
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from tests.support import plain_http
from tests.support.cluster import Role, tickwork
from tests.support.up import Up
from tests.support.waiting import wait_until
from tickwork.cli.main import main
from tickwork.client import Client, local
from tickwork.common import data_folder

ME = pwd.getpwuid(os.getuid())


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    # The lease outlasts a restart, however slow this machine is.
    folder = tmp_path_factory.mktemp("up")
    with Up(folder, f"--allow-user={ME.pw_name}", settings={"TICKWORK_LEASE": "120"}) as up:
        up.await_admin_link()
        yield up


@pytest.fixture
def client(up, monkeypatch):
    monkeypatch.setenv("TICKWORK_HOME", up.env["TICKWORK_HOME"])
    with Client() as client:
        yield client


@pytest.fixture
def cli(client, monkeypatch, capsys):
    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["tickwork", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert (ending.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return call


def test_waiting_prints_the_log_alone_and_exits_by_the_result(cli, client):
    command = "echo try $TICKWORK_ATTEMPT; exit $TICKWORK_PARAM_CODE"
    client.put_task("exits", command=command, params={"code": 0}, retries=1, retry_delay=0)

    assert cli("run", "exits", "--wait").out == "try 1\n"
    failed = cli("run", "exits", "--wait", "--json", "-p", "code=3", status=1)

    run_id = failed.json()["id"]
    assert "try 1\n" in failed.err
    assert failed.err.endswith(f"Error: Run {run_id} of exits failed: exited with code 3.\n")
    assert cli("logs", run_id).out == cli("logs", run_id, "-f").out == "try 2\n"
    assert cli("logs", run_id, "--attempt=1", "--json").json()[0]["text"] == "try 1\n"
    assert cli("logs", run_id, "-f", "--json").json()["attempt"] == 2
    assert cli("rerun", run_id, "--wait", status=1).out == "try 1\ntry 2\n"


def test_a_workflows_log_is_that_of_its_steps(cli, client):
    steps = [{"name": "a", "command": "echo 1"}, {"name": "b", "command": "echo 2", "after": ["a"]}]
    client.put_task("flow", steps=steps)

    assert cli("run", "flow", "--wait").out == "[a] 1\n[b] 2\n"


def test_a_fan_outs_lines_are_named_after_their_items(cli, client):
    client.put_task("inner", steps=[{"name": "a", "command": "echo 2"}])
    plain = {"name": "plain", "for_each": ["ada"], "command": "echo 1"}
    nested = {"name": "nested", "for_each": ["bob"], "task": "inner", "after": ["plain"]}
    client.put_task("fans", steps=[plain, nested])

    assert cli("run", "fans", "--wait").out == "[ada] 1\n[bob/a] 2\n"


def test_a_watched_jobs_log_is_what_its_pings_sent(cli, client):
    task = client.put_task("elsewhere", cron="@yearly", ping={"grace": "10m"})
    plain_http.request("POST", task.data["ping_url"], content=b"backed up\n")
    (run,) = client.runs(task="elsewhere")

    assert cli("logs", run.id).out == cli("logs", run.id, "-f").out == "backed up\n"


def test_a_run_is_queued_once_for_a_key_and_can_be_steered(cli, client):
    client.put_task("stranded", command="true", group="nowhere")
    first, again = (cli("run", "stranded", "--idempotency-key=k", "--json").json() for _ in "12")
    run_id = first["id"]

    assert again["id"] == run_id
    assert "is queued: no live node in group nowhere" in cli("why", "stranded").out
    assert cli("pause", run_id, "--json").json()["state"] == "paused"
    assert "is queued" in cli("resume", run_id).out
    assert "was stopped" in cli("stop", run_id).out
    assert "already ended" in cli("pause", run_id, status=1).err
    heading, row = cli("runs", "--task", "stranded").out.splitlines()
    assert row.split()[:3] == [str(run_id), "stranded", "stopped"]
    assert heading.index("STATE") == row.index("stopped")


def test_tasks_are_paused_by_name_or_tag_and_their_text_stays_text(cli, client):
    for name in ("tagged-1", "tagged-2"):
        client.put_task(name, command="true", cron="@yearly", tags=["moved", "\x1b[2J[red]"])

    paused = cli("tasks", "pause", "--tag", "moved", "--reason", "a\x1b]0;b\x07\nc")

    assert paused.out == "Paused tagged-1.\nPaused tagged-2.\n"
    assert r"(a\x1b]0;b\x07 c)" in cli("why", "tagged-1").out
    assert cli("tasks", "--json", "resume", "tagged-2").json()["affected"] == ["tagged-2"]
    listed = cli("tasks", "--tag", "moved").out
    assert [row.split()[1] for row in listed.splitlines()] == ["STATE", "paused", "scheduled"]
    assert r"\x1b[2J[red]" in listed
    assert "\x1b" not in listed
    assert cli("tasks", "--tag", "unused", "--json").json() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing"], "no task named 'missing'"),
        (["run", "job", "-p", "bare"], "NAME=VALUE"),
        (["logs", 2**53], f"no run {2**53}"),
        (["logs", "abc"], "RUN"),
        (["runs", "--state", "sleeping"], "state"),
        (["tasks", "pause"], "names or --tag"),
        (["tasks", "pause", "--tag", ""], "empty"),
        (["tasks", "pause", "--tag", "unused"], "No task has the tag unused"),
        (["tasks", "--state", "failing", "pause", "job"], "--state is for the list"),
        (["tasks", "--project", "other", "pause", "job"], "project"),
        (["scripts", "upload", "/no/such/file"], "/no/such/file"),
    ],
)
def test_bad_input_is_one_line_and_status_2(cli, arguments, message):
    result = cli(*arguments, status=2)

    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)


def test_a_wrong_token_is_a_failure(cli, monkeypatch):
    monkeypatch.setenv("TICKWORK_TOKEN", "tw_wrong")

    assert "TICKWORK_TOKEN" in cli("nodes", status=1).err


def test_a_node_is_drained_and_undrained(cli):
    (node,) = wait_until(lambda: cli("nodes", "--json").json(), "the node")
    try:
        cli("nodes", "drain", node["name"])
        assert "draining" in cli("nodes").out
    finally:
        assert "is alive" in cli("nodes", "undrain", node["name"]).out


def test_a_backfill_is_counted_and_then_followed(cli, client):
    command = '[ "${TICKWORK_DUE_AT%%-*}" != 2021 ]'
    client.put_task("yearly", command=command, cron="@yearly", paused=True)
    backfill = ["backfill", "yearly", "--start=2020-01-01", "--end=2022-01-01"]

    assert cli(*backfill, "--dry-run").out.endswith("UTC: 3.\n")
    assert not list(client.runs(task="yearly"))
    result = cli(*backfill, "--wait", "--json", status=1)

    assert result.json()["unsuccessful"] == result.json()["runs"][1:2]
    assert "3/3" in result.err
    assert "newest 2" in cli("runs", "--task=yearly", "--limit=2").err


def test_an_upload_shows_progress_on_a_terminal(up, cli, tmp_path):
    (script := tmp_path / "big.sh").write_text("#" * 600_000)
    ours, theirs = pty.openpty()
    env = {**up.env, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(tickwork("scripts", "upload", script), env=env, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # That is how a terminal says that it has been closed.
            while block := os.read(ours, 4096):
                shown += block
    os.close(ours)

    assert process.returncode == 0
    assert b"600.0/600.0 kB" in shown
    assert cli("scripts", "upload", script).out == "big.sh is at version 1.\n"
    assert "600,000" in cli("scripts").out


def test_the_shell_completes_commands_and_task_names(cli, client, monkeypatch):
    client.put_task("complete-me", command="true")
    monkeypatch.setenv("_TICKWORK_COMPLETE", "complete_bash")

    def complete(line):
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
        return cli().out.split()

    assert complete("tickwork wh") == ["why"]
    assert complete("tickwork run comp") == complete("tickwork tasks pause comp") == ["complete-me"]
    assert complete("tickwork run --project other comp") == []


@pytest.mark.parametrize("arguments", [["tasks"], ["next", "@daily"]])
def test_django_is_not_imported(up, arguments):
    env = {**up.env, "PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(tickwork(*arguments), env=env, capture_output=True, text=True)

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert "django" not in imported


def test_a_log_is_followed_through_the_death_and_return_of_up(up, client, tmp_path):
    home = data_folder.path()
    before = local.running(home)
    command = "trap 'seq 501 1000; exit 0' USR1; seq 500; while :; do sleep 0.1; done"
    client.put_task("counts", command=command)
    watcher = Role(tickwork("run", "counts", "--wait"), up.env, tmp_path / "watcher.log")
    try:
        watcher.await_line("\n500\n")
        task = next(each for each in up.processes() if _command_of(each) == command)

        up.kill()
        watcher.await_line("Trying again")
        assert local.running(home) is None
        task.send_signal(signal.SIGUSR1)
        up.role.start()

        assert watcher.wait() == 0
    finally:
        watcher.kill()
    numbers = [int(line) for line in watcher.output.splitlines() if line.isdigit()]
    assert numbers == list(range(1, 1001))
    assert local.running(home) == before


def _command_of(process):
    with suppress(psutil.Error):
        return process.environ().get("TICKWORK_COMMAND") or "".join(process.cmdline()[-1:])
    return None


def test_a_project_s_token_needs_no_project_named(cli, client, monkeypatch):
    client.request("PUT", "/projects/shop", json={"groups": ["default"]})
    client.request("PUT", "/projects/shop/tasks/till", json={"command": "true"})
    made = client.request("POST", "/projects/shop/tokens", json={"name": "ci", "role": "viewer"})
    monkeypatch.setenv("TICKWORK_PROJECT", "shop")
    assert [task["name"] for task in cli("tasks", "--json").json()] == ["till"]
    assert "till" not in cli("tasks", "--project=default").out
    monkeypatch.delenv("TICKWORK_PROJECT")
    monkeypatch.setenv("TICKWORK_TOKEN", made["token"])

    assert "name: till" in cli("export").out
    assert cli("why", "nil", status=2).err == "Error: There is no task named 'nil'.\n"
    too_low = cli("run", "till", status=1).err
    assert too_low == "Error: This needs the role operator, and yours is viewer.\n"
    closed = cli("tasks", "--project=default", status=2).err
    assert closed == "Error: There is no project named 'default'.\n"


def test_an_imported_job_runs_as_under_cron(cli, client, tmp_path):
    job = "0 0 29 2 * echo $LOGNAME $PWD $SHELL $PATH {1..2} $(cat)%from%cron"
    (crontab := tmp_path / "crontab").write_text(f"SHELL=/bin/bash\n{job}\n")
    (node,) = wait_until(lambda: list(client.nodes()), "the node")

    told = cli("import-crontab", crontab, f"--node={node.name}").out

    assert "Warning" not in told
    (resume,) = [line for line in told.splitlines() if "tasks resume" in line]
    words = resume.split()
    cli(*words[1:])
    (task,) = client.tasks(tags=words[words.index("--tag") + 1])
    assert not task.paused
    seen = cli("run", task.name, "--wait").out
    assert seen == f"{ME.pw_name} {ME.pw_dir} /bin/bash /usr/bin:/bin 1 2 from cron\n"
