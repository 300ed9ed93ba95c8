import os

from tests.support.domain import define, request_run
from tests.support.runs import await_end, whole_log
from tests.trigger.runner.support import in_namespaces
from trigger.node import system_env

ENVIRONMENT = """\
# A comment
PLAIN=a b
  export QUOTED="x $HOME"\r
SINGLE='y' # Why
EMPTY=
not a variable
TICKWORK_NODE=forged
HOME=/root
LANG=C
"""


def test_the_files_are_read_as_pam_env_reads_them(tmp_path, monkeypatch):
    files = [tmp_path / "environment", tmp_path / "missing", tmp_path / "locale"]
    files[0].write_text(ENVIRONMENT)
    files[2].write_text("LANG=de_DE.UTF-8\n")
    monkeypatch.setattr(system_env, "FILES", files)
    assert system_env.read() == {
        "PLAIN": "a b",
        "QUOTED": "x $HOME",
        "SINGLE": "y",
        "EMPTY": "",
        "LANG": "de_DE.UTF-8",
    }


def test_only_a_task_that_asks_gets_them_and_its_own_come_first(start_node, tmp_path):
    (tmp_path / "environment").write_text("SITE=berlin\nRACK=7\n")
    mount = f'mount --bind {tmp_path}/environment /etc/environment && exec "$@"'
    keep = ["--keep-caps"] if os.geteuid() else []
    start_node(wrapper=[*in_namespaces("--mount", *keep), "sh", "-c", mount, "sh"])
    job = {"command": "echo $SITE,$RACK", "env": {"RACK": "8"}}
    runs = [request_run(define("cron", system_env=True, **job)), request_run(define(**job))]
    assert [whole_log(await_end(run)) for run in runs] == ["berlin,8\n", ",8\n"]
