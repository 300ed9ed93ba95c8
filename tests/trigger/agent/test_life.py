"""An agent on the oldest Python, from its download to its revocation, with `up` on SQLite."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ordinary_user
from tests.support.certificates import Authority
from tests.support.packages import serving_index
from tests.support.pythons import OLDEST_FOR_AGENTS, python_of
from tests.support.remote import TlsFront
from tests.support.up import Up
from tests.support.waiting import wait_until
from tests.trigger.agent.support import Machine
from tickwork.common import release
from trigger.agent import code_cache
from trigger.agent.handover import Handover
from webui.server import agent_program

SOURCES = agent_program.sources(release.version())
PROGRAM = agent_program.pack(SOURCES)


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("up"), settings={"TICKWORK_AGENT_LEASE": "6"}) as up:
        yield up


def token_for(up, group):
    return up.api("POST", "/join-tokens", json={"groups": [group]}).json()["token"]


def node(up, name):
    return next(each for each in up.api("GET", "/nodes").json()["items"] if each["name"] == name)


def ended(up, run_id):
    def if_ended():
        run = up.api("GET", f"/runs/{run_id}").json()
        return run if run["state"] not in ("queued", "running") else None

    return wait_until(if_ended, f"run {run_id} to end")


def require_success(up, name, **task):
    run = ended(up, up.start_run(name, **task))
    assert run["state"] == "succeeded", run["reason"]
    return run["id"]


FLOWS = """
from tickwork import task

@task(node="coder", env={"PIP_CONFIG_FILE": "/dev/null"})
def function():
    import apple, helper
    print(helper.WORD, apple.VERSION)
"""
STEPS = """
tasks:
  - name: steps
    bundle: .
    group: code
    env: {PIP_CONFIG_FILE: /dev/null}
    setup: apple > data/made
    steps:
      - {name: first, command: "grep apple made && rm made", workdir: data}
      - {name: then, command: "grep apple data/made", after: [first], broadcast: true}
      - {name: without, command: "! ls *", bundle: null}
"""


def test_it_runs_an_applied_folder_with_its_dependencies(up, tmp_path):
    join = [f"--url={up.url}", "--join-token", token_for(up, "code"), "--name=coder"]
    (tmp_path / "data").mkdir()
    files = {"flows.py": FLOWS, "tasks.yaml": STEPS, "helper.py": "WORD = 'an'", "data/kept": ""}
    with serving_index() as index, Machine(PROGRAM) as far:
        for name, text in (files | {"requirements.txt": f"-i {index.url}\napple==1"}).items():
            (tmp_path / name).write_text(text)
        applied = up.command("apply", str(tmp_path / "flows.py"), str(tmp_path / "tasks.yaml"))
        assert applied.returncode == 0, applied.stderr
        uv = shutil.copy(Path(sys.executable).with_name("uv"), far.folder)
        far.start(*join, PATH=f"{Path(uv).parent}:/usr/bin:/bin")
        runs = [
            up.api("POST", f"/projects/default/tasks/{name}/runs").json()["id"]
            for name in ("function", "steps")
        ]

        for run in (ended(up, run_id) for run_id in runs):
            assert run["state"] == "succeeded", run["reason"]
        up.await_output(runs[0], "an apple 1\n")


def test_artifacts_pass_between_it_and_a_trigger(up):
    join = [f"--url={up.url}", "--join-token", token_for(up, "files"), "--name=filer"]
    make = 'cd "$TICKWORK_ARTIFACTS"; head -c 9000000 /dev/urandom > big; echo small > é'
    copy = 'cp "$TICKWORK_INPUTS"/*/* "$TICKWORK_ARTIFACTS"'
    steps = [
        {"name": "a", "command": make},
        {"name": "b", "command": copy, "after": ["a"], "node": "filer"},
        {"name": "c", "command": copy, "after": ["b"]},
    ]
    with Machine(PROGRAM) as far:
        far.start(*join)
        run_id = require_success(up, "relay", steps=steps)

    items = up.api("GET", f"/runs/{run_id}/artifacts").json()["items"]
    assert [item["name"] for item in items] == [f"{s}/{n}" for s in "abc" for n in ("big", "é")]
    assert len({item["sha256"] for item in items}) == 2


def test_it_joins_works_starts_again_and_ends_when_revoked(up):
    token, port = token_for(up, "edge"), int(up.bind.rpartition(":")[2])
    with Machine(PROGRAM) as far, Authority() as ca, TlsFront(port, ca.server) as front:
        url, trust = f"--url={front.url}", f"--ca-file={ca.file}"
        join = ["--join-token", token, "--name", "far"]
        assert "--allow-http" in far.refusal("--url=http://cron.invalid", *join)
        assert "Check --url" in far.refusal(f"{url}/elsewhere", trust, *join)
        assert "certificate" in far.refusal(url, *join)
        assert "has not joined" in far.refusal(url, trust, "--name=far")

        agent = far.start(url, trust, *join, "--slots=3", TICKWORK_JOIN_TOKEN=token)
        shown = node(up, "far")
        assert (shown["kind"], shown["version"], shown["slots"]) == ("agent", release.version(), 3)
        credential = far.home / "nodes/far/credential.json"
        assert stat.S_IMODE(credential.stat().st_mode) == 0o600
        assert len(far.processes()) == 3
        for [process] in far.processes().values():
            assert token not in f"{process.cmdline()} {process.environ()}"

        far.file.unlink()
        up.api("PUT", "/projects/default/secrets/KEY", json={"value": "hunter2-hunter2"})
        look = f"echo $KEY; python3 -c 'import tickwork.sdk' && ! cat {credential}"
        run_id = require_success(up, "look", command=look, secrets=["KEY"], group="edge")
        up.await_output(run_id, "***")
        require_success(up, "call", http=f"{up.url}/healthz", group="edge")
        assert far.files_with(token) == far.files_with("hunter2") == []
        far.file.write_bytes(PROGRAM)
        assert "used" in far.refusal(url, trust, "--join-token", token, "--name=other")

        agent.send(signal.SIGUSR1)
        assert agent.wait() == 0
        # As after a crash between the gateway's answer and its being noted.
        credential.rename(credential.with_name("credential.pending.json"))
        agent = far.start(trust)
        agent.send(signal.SIGTERM)
        assert agent.wait() == 0
        agent = far.start(f"--url={up.url}", "--name=far")
        assert json.loads(credential.read_text())["url"] == up.url
        agent.kill()
        agent = far.start("--join-token-file=/no/longer/there")

        up.api("POST", "/nodes/far/revoke")
        assert agent.wait() == 2
        assert agent.output.endswith("Error: The agent far was revoked.\n")
        assert far.refusal() == "Error: The agent far was revoked."
        assert "revoked" in far.refusal(*join)


def test_an_upgrade_keeps_the_run_and_a_failed_one_says_why(up):
    with Machine(agent_program.pack(agent_program.sources("1.0.9"))) as far:
        (variables := far.folder / "tasks.env").write_text("A=1")
        (token := far.folder / "token").write_text(f"{token_for(up, 'old')}\r\n", "utf-8-sig")
        flags = [f"--url={up.url}", "--name=old", f"--env-file={variables}"]
        agent = far.start(*flags, f"--join-token-file={token}")
        waits = f"echo begun; until [ -e {far.folder}/end ]; do sleep 0.1; done; echo done"
        up.await_output(run_id := up.start_run("long", command=waits, group="old"), "begun")

        variables.unlink()
        up.api("POST", "/nodes/old/upgrade")
        why = wait_until(lambda: node(up, "old")["upgrade_error"], "the upgrade to fail")
        assert why.startswith("The new release does not start here. --env-file: Cannot read")
        assert node(up, "old")["version"] == "1.0.9"

        variables.write_text("A=1")
        up.api("POST", "/nodes/old/upgrade")
        agent.await_line("adopts 1 run")
        assert node(up, "old")["version"] == release.version()
        (far.folder / "end").touch()
        run = ended(up, run_id)
        assert (run["state"], len(run["attempts"])) == ("succeeded", 1)
        up.await_output(run_id, "begun\ndone\n")

        agent.send(signal.SIGTERM)
        assert agent.wait() == 0
        far.start(*flags)
        assert node(up, "old")["version"] == release.version()


def test_new_code_that_cannot_join_goes_back_to_the_old(up, monkeypatch):
    broken = SOURCES | {"trigger/node/main.py": b"def run_node(*_): raise KeyError('bug')"}
    with Machine(PROGRAM) as far:
        old, new = (code_cache.unpack(far.home, agent_program.pack(s)) for s in (SOURCES, broken))
        handover = Handover(str(far.file), "0", [], token_for(up, "back"), fallback=str(old))
        monkeypatch.setattr(sys, "executable", python_of(OLDEST_FOR_AGENTS))
        command, descriptor = handover.command(new, [f"--url={up.url}", "--name=back"])
        agent = subprocess.Popen(
            command, env=far.env, pass_fds=[descriptor], stderr=subprocess.PIPE, text=True
        )
        os.close(descriptor)
        with agent:
            lines = agent.stderr.readline() + agent.stderr.readline()
            agent.terminate()
        assert "could not join. KeyError: 'bug'" in lines
        assert "Node back has joined" in lines
        assert not (far.home / "nodes/back/upgrades").exists()


def test_a_task_of_the_agents_own_user_reaches_neither_its_credential_nor_its_code(up):
    with Machine(PROGRAM, sys.executable, ordinary_user.wrapper()) as far:
        ordinary_user.give(far.folder)
        far.start(f"--url={up.url}", "--name=own", TICKWORK_JOIN_TOKEN=token_for(up, "own"))
        [code] = (far.home / "agent-code").iterdir()
        tries = [
            f"cat {far.home}/nodes/own/credential.json",
            f"touch {code}/tickwork/__init__.py.new",
            f"(echo >> {far.file})",
            f"rm -f {far.file}",
            f"mv {far.file.parent} {far.folder}/moved",
        ]
        command = " && ".join(f"! {each}" for each in tries)
        require_success(up, "try", command=f"test -e {far.file} && {command}", group="own")
        require_success(up, "confined-call", http=f"{up.url}/healthz", group="own")
