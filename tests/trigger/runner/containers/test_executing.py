import os
import signal

import psutil
import pytest

from tests.support.containers import BASH, BUSYBOX, DASH, links_to
from tests.support.waiting import wait_until
from tests.trigger.runner.bundles.support import BUILDING, SHOP
from tests.trigger.runner.containers.conftest import in_containers
from tests.trigger.runner.support import needs_root, shorten

AWKWARD = "-----KEY-----\n'one' \"two\" $HOME `id` \\n\\\n\té\u201a\u0083\u0081 🐍 \x01\r\n\n"


def ending_of(ended):
    return ended.ending, ended.exit_code, ended.signal


def test_an_ending_is_the_tasks_own_and_never_taken_for_the_engines(node):
    endings = {
        "cat": ("exited", 0, None),
        "exit 125": ("exited", 125, None),
        "no-such-program": ("exited", 127, None),
        "kill 0; sleep 300": ("signalled", None, signal.SIGTERM),
        "kill -INT 0; sleep 300": ("signalled", None, signal.SIGINT),
        "trap '' TERM; kill -TERM -$$ && kill -TERM -1": ("exited", 0, None),
    }
    tokens = {command: node.start(command) for command in endings}
    assert {command: ending_of(node.ended(tokens[command])) for command in tokens} == endings
    wait_until(lambda: not node.notes(), "the containers to be removed")


@pytest.mark.parametrize("image", [DASH, BASH, BUSYBOX])
def test_each_shell_passes_values_on_whole_and_tells_a_signal_from_a_code(node, engine, image):
    env = {"KEY": AWKWARD, "PATH": "/usr/bin:/bin"}
    options = {"image": engine.image(image), "env": env, "stdin": AWKWARD * 800}
    killed = node.start('printf %s "$KEY" >/dev/stderr; cat /dev/stdin; kill -PIPE $$', **options)
    exited = node.start("exit 141", **options)

    assert ending_of(node.ended(killed)) == ("signalled", None, signal.SIGPIPE)
    assert (node.log(killed, "stderr"), node.log(killed, "stdout")) == (AWKWARD, AWKWARD * 800)
    assert ending_of(node.ended(exited)) == ("exited", 141, None)


@pytest.mark.parametrize("path", ["/usr/bin", "/bin"], ids=["setsid", "no-setsid"])
def test_no_process_is_hung_up_on_when_its_parent_leaves_the_group_and_exits(node, engine, path):
    engine.make(image := f"localhost/path{path}:1", links=links_to("dash"), path=path)
    command = "timeout 60 echo whole > >(sleep 0.3; cat)"
    assert node.output_of(command, shell="bash", image=image, env={"PATH": "/usr/bin"}) == "whole\n"


def test_containers_that_share_memory_by_a_grant_keep_their_own_input(node):
    (shm := node.shared / "shm").mkdir()
    shm.chmod(0o1777)
    node.grants.append(f"--volume={shm}:/dev/shm")
    waits = 'echo waiting >&2; until [ -e "$SHARED/go" ]; do sleep 0.1; done; cat'
    first = node.start(waits, stdin="first")
    node.wait_for_log(first, "waiting")
    node.run('touch "$SHARED/go"', stdin="second")

    node.ended(first)
    assert node.log(first, "stdout") == "first"
    assert {file.stat().st_mode & 0o777 for file in shm.iterdir()} == {0o600}


def test_what_cannot_start_says_why(node, engine):
    engine.make("localhost/empty:1", links={})
    tokens = {
        "working folder /var/log in the image": node.start("true", workdir="/var/log"),
        "interpreter nothing is not on the image's PATH": node.start("true", shell="nothing"),
        "NUL character": node.start("true", env={"A": "\0"}),
        "/bin/sh: no such file": node.start("true", image="localhost/empty:1"),
    }
    for cause, token in tokens.items():
        assert ending_of(ended := node.ended(token)) == ("start_error", None, None)
        assert cause in ended.error
    wait_until(lambda: not node.notes(), "the containers to be removed")


def test_the_images_variables_and_folder_count_and_its_user_and_entrypoint_do_not(node, engine):
    text = '\ufeffecho $1 $VERSION $PATH $PWD\r\n[ -w "$HOME" ]\r\n'
    script = node.script("saved-on-windows", text, args=["a"])
    written = {"PATH": "$PATH:/more"}
    ended = node.run(script=script, image=engine.image(BUSYBOX), written_env=written)
    assert (ended.exit_code, ended.folder) == (0, "/app")
    assert node.log(ended.token) == "a 1 /app/bin:/bin:/more /app\n"


@needs_root
def test_a_task_gains_nothing_and_its_secrets_stay_out_of_the_engine(node, engine):
    secret = "only-in-memory"
    env = {"KEY": secret, "CONTAINER_HOST": "unix:///nonexistent", "CONTAINERS_CONF": "/none"}
    command = f"cat /proc/self/status; ls {node.folder.parent}; exec sleep 300"
    token = node.start(command, env=env, project=SHOP)
    [sleeper] = node.sleepers(1)
    node.wait_for_log(token, "No such file")

    status = dict(line.split(":", 1) for line in node.log(token, "stdout").splitlines())
    plain_uid = int(node.output_of("id -u", image=None, project=SHOP))
    assert set(sleeper.uids()) == {plain_uid} != {0}
    assert (int(status["CapBnd"], 16), int(status["NoNewPrivs"])) == (0, 1)
    assert not int(status["SigIgn"], 16) & 2**31 - 1  # The C library has the later signals.
    assert sorted(os.listdir(f"/proc/{sleeper.pid}/fd")) == ["0", "1", "2"]  # noqa: PTH208
    assert not any(secret in str(each.info) for each in psutil.process_iter(["cmdline"]))
    records = "*/*-containers/*/userdata/*", "*/libpod/*", "*/containers/*/*", "exec-root/**/*.json"
    files = [path for pattern in records for path in engine.folder.glob(pattern)]
    assert any(path.name == "config.json" for path in files)
    assert not any(secret.encode() in p.read_bytes() for p in files + node.notes() if p.is_file())


def test_limits_hold_and_use_is_measured(node):
    hog = """python3 -c 'b = b"x" * 2**27'; sleep 300"""
    over = node.start(hog, memory=2**25)
    busy = node.start("python3 -c 'import time\nwhile time.process_time() < 0.1: pass'", cpus=0.2)
    assert (node.ended(over).ending, node.ended(busy).ending) == ("memory", "exited")
    assert node.ended(over).peak_memory >= 2**25 * 0.9
    assert 0.08 <= node.ended(busy).cpu_seconds < 1


def test_an_idle_process_is_ended_and_a_checkpoint_pauses(new_node, monkeypatch):
    shorten(monkeypatch, "process_trees.background", "IDLE_SECONDS", 1)
    new_node.attach()
    idle = new_node.start("sleep 300 & echo done")
    code = "import time; from tickwork import sdk\nsdk.progress(1, 4)\n"
    code += "while True: sdk.checkpoint(); time.sleep(0.05)"
    pausing = new_node.start(code, shell="python3", pause_mode="checkpoint")
    new_node.status(pausing, progress=0.25)
    new_node.want(pausing, "paused")
    new_node.status(pausing, phase="paused")
    assert (new_node.ended(idle).exit_code, new_node.ended(idle).ended_idle) == (0, "sleep")


def test_a_plain_run_does_not_wait_for_the_engines_processes(engine, monkeypatch):
    with in_containers(engine, monkeypatch, use_cgroups=False) as node:
        node.attach()
        plain = node.start('until [ -e "$SHARED/go" ]; do sleep 0.1; done', image=None)
        node.start('touch "$SHARED/go"; sleep 300')
        assert (node.ended(plain).exit_code, node.ended(plain).ended_idle) == (0, "")
        node.sleepers(1)


def test_requirements_and_setup_are_built_in_the_image_and_once_for_each(jobs, engine):
    files = {"requirements.txt": "apple==1\n"}
    job = {
        "command": "cat made; apple",
        "setup": "apple > made; [ -e /etc/os-release ] || echo inside >> made",
    }
    built = jobs.run(files, **job)
    assert BUILDING in built
    assert built.endswith("apple 1\ninside\napple 1\n")
    assert jobs.run(files, **job) == "apple 1\ninside\napple 1\n"
    assert "interpreter python3 is not on" in jobs.error(files, **job, image=engine.image(BUSYBOX))
