"""Two projects under one real node, with users of their own or as `daemon` and `bin`."""

import io
import os
import re
import shlex
from pathlib import Path

import psutil
import pytest

from tests.support.domain import define, fresh, request_run
from tests.support.runs import await_end, await_output, until_told, whole_log
from tests.trigger.runner.support import needs_root
from tickwork.common import data_folder
from tickwork.common.errors import Invalid
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts, secrets, tasks
from tickwork.core.models import Project, Run

PRIVATE = "only-for-alpha"


def run_in(project, name, **fields):
    task = tasks.save(project, {"name": name, **fields}, by="tester", now=database_now())[0]
    return request_run(task)


def upload(project, name, text):
    scripts.upload(project, name, io.BytesIO(text.encode()), by="tester", now=database_now())


def set_secret(project, name, value):
    secrets.save(project, name, {"value": value}, by="tester", now=database_now())


def start_alphas_work(cluster, os_user):
    """A command, a script and a routine that go on until they are told to end or stopped."""
    alpha = Project.objects.create(name="alpha", os_user=os_user)
    set_secret(alpha, "TOKEN", PRIVATE)
    set_secret(alpha, "DATABASE", "sqlite://")
    text = f"echo {PRIVATE} > notes; id -un; {until_told(cluster)}"
    upload(alpha, "job.sh", text)
    given = {"env": {"NOTE": PRIVATE}, "stdin": PRIVATE, "secrets": ["TOKEN"]}
    no_input = given | {"stdin": None}
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    runs = [
        run_in(alpha, "command", command=text, **given),
        run_in(alpha, "script", script="job.sh", **given),
        run_in(alpha, "sql", sql={"connection": "DATABASE", "statements": endless}, **no_input),
    ]
    for run, line in zip(
        runs, [f"{os_user or 'tickwork-alpha'}\n"] * 2 + ["[1] WITH"], strict=True
    ):
        await_output(run, line)
    return runs


def private_paths(processes):
    """The scheduler's files, and what these processes have. Each is there for root to open."""
    home = Path(os.environ["TICKWORK_HOME"])
    workspace = Path(processes[-1].cwd()).parents[2]
    code = home / data_folder.AGENT_CODE  # Too many files for one command.
    paths = [home, *(path for path in home.rglob("*") if code not in path.parents), workspace]
    paths += [path for path in workspace.iterdir() if path.name != "sdk"]
    paths += [
        path
        for pattern in ("*/own/work", "*/own/work/notes", "*/own", "*/control", "*/job.sh")
        for path in workspace.glob(pattern)
    ]
    for process in processes:
        paths += [Path(f"/proc/{process.pid}", name) for name in ("environ", "mem", "cwd", "fd/0")]
    names = {path.name for path in paths}
    assert names >= {"runner.sock", "journal", "scripts", "notes", "job.sh", "control"}
    return [path for path in paths if path.exists()]


@needs_root
@pytest.mark.parametrize(("alphas_user", "betas_user"), [("daemon", "bin"), ("", "")])
def test_a_task_reaches_neither_the_scheduler_nor_another_project(
    cluster, start_node_with_packages, alphas_user, betas_user
):
    trigger = start_node_with_packages()
    alphas = start_alphas_work(cluster, alphas_user)
    runner = cluster.runner("node-1")
    [spawner] = runner.children()
    theirs = spawner.children()
    [uid] = {process.uids().real for process in theirs}
    assert uid == 1 if alphas_user else uid > 65534
    processes = [psutil.Process(trigger.process.pid), runner, spawner, *theirs]
    paths = private_paths(processes)
    pids = " ".join(str(process.pid) for process in processes)
    # The spawner is a task's user while it starts that task, so no start may overlap a probe.
    probe = f"""
        until [ "$(grep Uid /proc/{spawner.pid}/status | cut -f 2)" = 0 ]; do sleep 0.01; done
        id -un
        for path in {shlex.join(map(str, paths))} /etc/passwd; do
            if [ -r "$path" ] || [ -w "$path" ]; then echo "opens $path"; fi
        done
        for pid in {pids}; do
            kill -0 $pid 2>/dev/null && echo "signals $pid"
            grep -a 'only-for-[a]lpha' /proc/$pid/cmdline
        done
        env | grep -E 'only-for-[a]lpha|^TICKWORK_(SECRET|DATABASE|REDIS|HOME)'
        true
    """
    beta = Project.objects.create(name="beta", os_user=betas_user)
    user = betas_user or "tickwork-beta"
    upload(beta, "probe.sh", probe)
    set_secret(beta, "DATABASE", "sqlite://")
    notes = next(path for path in paths if path.name == "notes")
    attach = {"connection": "DATABASE", "transaction": False, "statements": "ATTACH :file AS f"}
    files = [notes, Path(os.environ["TICKWORK_HOME"], "nodes/node-1/runner.json")]

    probes = [
        await_end(run_in(beta, "command", command=probe)),
        await_end(run_in(beta, "script", script="probe.sh")),
    ]
    routines = [
        run_in(beta, file.name, sql=attach | {"bind": {"file": str(file)}}) for file in files
    ]
    in_folder = run_in(beta, "in-folder", command="true", workdir=str(notes.parent))
    routine_in_folder = run_in(beta, "sql-in-folder", sql=attach, workdir=str(notes.parent))

    assert [whole_log(run) for run in probes] == [f"{user}\nopens /etc/passwd\n"] * 2
    for run in routines:
        assert "unable to open database" in await_end(run).reason
    for run in (in_folder, routine_in_folder):
        assert f"User {user} cannot enter the working folder" in await_end(run).reason
    assert [fresh(run).state for run in alphas] == ["running"] * 3


def test_a_run_that_cannot_be_its_projects_user_is_nobody_elses(start_node, project):
    gone = Project.objects.create(name="gone", os_user="no-such-user")
    rooted = Project.objects.create(name="rooted", os_user="root")
    runs = [run_in(owner, "job", command="echo ran") for owner in (gone, rooted)]
    runs.append(request_run(define(command="echo ran")))
    Project.objects.filter(pk=project.pk).update(groups=[])
    start_node("node-1", *(["--allow-user=root"] if os.geteuid() == 0 else []))

    reasons = ["no user 'no-such-user'", "root", "not granted the group default"]
    for run, reason in zip(map(await_end, runs), reasons, strict=True):
        assert (run.state, run.cause, whole_log(run)) == ("failed", "start_error", "")
        assert reason in run.reason


def test_a_run_past_its_memory_fails_with_the_limit_and_the_use(start_node):
    start_node()
    hog = """python3 -c 'import time; b = b"x" * 64 * 2**20; time.sleep(300)'"""
    run = await_end(request_run(define(command=hog, memory="32MiB")))
    assert (run.state, run.cause) == ("failed", "memory")
    found = re.fullmatch(
        r"ran out of memory: it used (.+) MiB, and its limit is 32 MiB", run.reason
    )
    assert 32 <= float(found[1]) < 100


def test_a_projects_quotas_bind_runs_that_declare_nothing(start_node):
    start_node()
    team = Project.objects.create(name="team", max_cpus=1, max_memory=64 * 2**20)
    hog = """python3 -c 'import time; b = b"x" * 100 * 10**6; time.sleep(300)'"""
    hogs = [await_end(run) for run in [run_in(team, f"hog-{n}", command=hog) for n in range(2)]]
    assert [run.cause for run in hogs] == ["memory"] * 2
    assert "its limit is 64 MiB, its share of the project's quota" in hogs[0].reason
    assert hogs[0].finished_at <= hogs[1].started_at
    assert await_end(run_in(team, "small", command="true")).state == "succeeded"


def test_values_that_an_operator_chooses_stay_values(cluster):
    """As parameters, inherited by steps, and as the outputs of a run named in `after`."""
    cluster.trigger()
    code = f"$(touch {cluster.shared}/ran); `touch {cluster.shared}/ran`"
    names = ["PATH", "LD_PRELOAD", "BASH_ENV", "PYTHONPATH", "IFS", "HOME", "TICKWORK_CONTROL"]
    publish = "".join(f'echo "{name}=$CODE" >> "$TICKWORK_OUTPUT"\n' for name in names)
    source = request_run(define("source", command=publish, env={"CODE": code}))
    declared, show = dict.fromkeys(names, ""), "echo $TICKWORK_PARAM_PATH >/dev/null; env"
    called = define("called", command=show, params=declared)
    steps = [{"name": "own", "command": show}, {"name": "other", "task": "called"}]
    flow = define("flow", command=None, steps=steps, params=declared)

    chosen = {"params": dict.fromkeys(names, code), "after": [source.pk]}
    direct, parent = request_run(called, **chosen), await_end(request_run(flow, **chosen))

    runs = [direct, *Run.objects.filter(parent=parent)]
    assert len(runs) == 3
    for run in runs:
        holders = {line.split("=")[0] for line in whole_log(run).splitlines() if code in line}
        assert holders == {f"TICKWORK_{way}_{name}" for way in ("PARAM", "INPUT") for name in names}
    assert not (cluster.shared / "ran").exists()
    with pytest.raises(Invalid, match="declares no parameter 'LD_AUDIT'"):
        request_run(called, params={"LD_AUDIT": code})
