"""Which engine a node offers, and how a node without root keeps tasks from every engine."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest

from tickwork.common.errors import Invalid
from tickwork.protocol import Assignment, Label
from trigger.node import engine_access, engines
from trigger.node.starts import start_order
from trigger.node.watches import Watches
from trigger.options import from_flags


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """With none of the machine's engines in sight."""
    (home := tmp_path.resolve() / "home").mkdir()
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, str(home))
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "DOCKER_CONFIG", "CONTAINER_HOST"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home / "runtime"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{home}/run/socket")
    monkeypatch.setattr(engine_access, "_SHARED_SOCKETS", [])
    monkeypatch.setattr(engine_access, "is_in_dockers_group", lambda: False)
    monkeypatch.setattr(engines, "_SIGNS_OF_A_CONTAINER", [home / "in-a-container"])
    (home / "run").mkdir()
    return home


def listening(path):
    path.unlink(missing_ok=True)
    server = socket.socket(socket.AF_UNIX)
    folder = os.open(path.parent, os.O_PATH)  # Its whole path may be too long for a socket.
    server.bind(f"/proc/self/fd/{folder}/{path.name}")
    os.close(folder)
    server.listen()
    return server


def test_under_root_an_engine_is_found_without_being_executed(home, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(Invalid, match="no podman"):
        engines.find("podman", [])
    (home / "docker").touch(0o755)
    assert engines.find(None, []) is None  # Only its client.
    (home / "run/socket").touch()
    assert engines.find(None, []).command[1:] == [f"--host=unix://{home}/run/socket"]
    (home / "podman").touch(0o755)
    assert (engines.find(None, []).kind, engines.find("none", [])) == ("podman", None)


def test_a_docker_whose_containers_the_node_could_not_see_is_not_offered(home, monkeypatch):
    for name in ("docker", "run/socket", "in-a-container"):
        (home / name).touch(0o755)
    assert engines.find(None, []) is None
    assert engines.find("docker", []).kind == "docker"  # It may be in that container too.
    monkeypatch.setenv("DOCKER_HOST", "tcp://127.0.0.1:2375")
    with pytest.raises(Invalid, match="must run on this machine"):
        engines.find("docker", [])


def test_rootless_podman_is_offered_only_if_it_has_been_used_and_has_ids(home, monkeypatch):
    def podman_says(text):
        (home / "podman").write_text(f"#!/bin/sh\n{text}")
        (home / "podman").chmod(0o755)

    def info(ranges):
        ids = {"uidmap": [{}] * ranges, "gidmap": [{}] * ranges}
        store = {"graphRoot": "/images", "runRoot": "/state"}
        return f"echo '{json.dumps({'host': {'idMappings': ids}, 'store': store})}'"

    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    podman_says(info(ranges=2))
    assert engines.find(None, []) is None
    assert sorted(path.name for path in home.iterdir()) == ["podman", "run"]

    (home / ".local/share/containers").mkdir(parents=True)
    assert engines.find(None, []).stores == ["/images", "/state"]

    for text, why in ((info(ranges=1), "/etc/subuid"), ("echo broken >&2; exit 1", "broken")):
        podman_says(text)
        assert engines.find(None, []) is None
        with pytest.raises(Invalid, match=why):
            engines.find("podman", [])


def test_a_confined_task_reaches_no_store_and_no_socket_though_that_is_made_anew(home):
    hidden = [".local/share/docker/image", "elsewhere/image", "runtime/bus"]
    for name in (*hidden, "run/file", "run/folder/file"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    (home / "run/link").symlink_to("folder")
    paths = [*hidden, "run/socket", "run/file", "run/link/file", "run/folder/later"]
    with listening(home / "run/socket"), listening(home / "run/other"):
        code = f"""import os, socket
from trigger.runner.isolation import confinement
confinement.enter("namespaces", {engine_access.rules([str(home / "elsewhere")])!r})
os.chdir({str(home)!r})
input("confined\\n")
socket.socket(1).connect("run/other")
print(*filter(os.path.exists, {paths!r}))"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) as task:
            assert task.stdout.readline() == "confined\n"
            (home / "run/folder/later").touch()
            with listening(home / "run/socket"):
                assert task.communicate("\n")[0] == "run/file run/link/file run/folder/later\n"


def test_only_a_superusers_work_keeps_the_socket(home):
    (home / "run/socket").touch()
    node = from_flags(container_engine="none")

    def rule(**fields):
        assignment = Assignment("token", Label(1, 1, "job", None), command="true", **fields)
        return start_order(assignment, node, Mock(), Mock(), True).protected.get(
            f"{home}/run/socket"
        )

    assert (rule(), rule(is_superusers=True)) == ("absent", None)


def test_landlock_cannot_hide_a_socket_so_the_node_does_not_claim_to_confine(home, caplog):
    def way(kernels):
        return from_flags(container_engine="none").confinement(Mock(confinement=kernels))

    assert way("landlock") == "landlock"
    (home / "run/socket").touch()
    assert (way("landlock"), way("namespaces")) == ("", "namespaces")
    assert f"{home}/run/socket" in caplog.text

    code = "from trigger.runner.isolation import confinement\n"
    code += f"confinement.enter('landlock', {engine_access.rules([])!r})"
    since_it_started = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "only user namespaces could hide" in since_it_started.stderr


def test_a_watcher_is_kept_from_the_engines_store_as_a_task_is(home):
    engine = engines.Engine("podman", [], [], stores=[str(home / "run")])
    node = replace(from_flags(container_engine="none"), engine=engine)
    watches = Watches(Mock(), node, Mock(confinement="namespaces"))
    assert watches._rights["protected"][str(home / "run")] == "none"


@pytest.mark.parametrize("grant", ["pid=host", "volume", "-v /a:/a", "/data:/data"])
def test_a_grant_that_is_none_is_refused(grant):
    with pytest.raises(Invalid, match="Give OPTION=VALUE"):
        engines.find("none", [grant])
