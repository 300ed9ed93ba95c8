"""From a definition with an `image` to its container, on a trigger and on an agent."""

import os
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest

from tests.support.containers import LOGIN, temporary_podman
from tests.support.domain import define, request_run
from tests.support.runs import await_end, whole_log
from tests.support.secrets import set_secret
from tickwork.common.errors import Invalid
from tickwork.core.models import Node
from trigger.node import engines
from trigger.node.watches import Watches
from trigger.options import from_flags


@pytest.fixture(scope="module")
def podman():
    with temporary_podman() as podman, podman.serving_registry():
        podman.private = podman.publish("etl:1.4")
        yield podman


def test_a_node_with_an_engine_runs_it_with_its_login_and_grants(start_node, podman):
    image, digest = podman.private
    set_secret("REGISTRY", f"{LOGIN}\r\n")
    set_secret("TOKEN", "no-user-here")
    command = '[ -z "$REGISTRY" ] && [ -d /ours ] && [ ! -d /theirs ] && echo $VERSION'
    runs = [
        request_run(define("private", command=command, image=image, registry_login="REGISTRY")),
        request_run(define("odd", command="true", image=image, registry_login="TOKEN")),
    ]
    grants = ["--container-grant=default:tmpfs=/ours", "--container-grant=other:tmpfs=/theirs"]

    start_node("node-1", *grants, wrapper=["env", *map("=".join, podman.env.items())])

    private, odd = map(await_end, runs)
    assert (private.state, whole_log(private).splitlines()[-1]) == ("succeeded", "1")
    assert private.attempts.get().image_digest == digest
    assert odd.cause == "start_error"
    assert "TOKEN, is not USER:PASSWORD" in odd.reason
    assert Node.objects.get(name="node-1").container_engine == "podman"


def test_an_engine_is_found_without_being_executed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/socket")
    with pytest.raises(Invalid, match="no podman"):
        engines.find("podman", [])
    (tmp_path / "docker").touch(0o755)
    assert engines.find(None, []) is None  # Only its client.
    (tmp_path / "socket").touch()
    monkeypatch.setattr(engines, "_SIGNS_OF_A_CONTAINER", [tmp_path / "in-a-container"])
    assert engines.find(None, []).command[1:] == [f"--host=unix://{tmp_path}/socket"]
    (tmp_path / "podman").touch(0o755)
    assert (engines.find(None, []).kind, engines.find("none", [])) == ("podman", None)


def test_a_confined_task_sees_its_users_volumes_and_no_images(tmp_path, monkeypatch):
    store = tmp_path / "containers/storage"
    for folder in ("volumes", "overlay"):
        (store / folder).mkdir(parents=True)
        (store / folder / "file").touch()
    (tmp_path / "podman").touch(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        patch.setenv("XDG_DATA_HOME", str(tmp_path))
        patch.setattr(os, "geteuid", lambda: 1000)
        rules = engines.find(None, []).rules
    code = f"""import glob
from trigger.runner.isolation import confinement
confinement.enter(confinement.NAMESPACES, {rules!r})
print(*glob.glob("*/file", root_dir={str(store)!r}))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "volumes/file\n"


def test_a_docker_whose_containers_the_node_could_not_see_is_not_offered(tmp_path, monkeypatch):
    for name in ("docker", "socket", "in-a-container"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/socket")
    monkeypatch.setattr(engines, "_SIGNS_OF_A_CONTAINER", [tmp_path / "in-a-container"])
    assert engines.find(None, []) is None
    assert engines.find("docker", []).kind == "docker"  # It may be in that container too.
    monkeypatch.setenv("DOCKER_HOST", "tcp://127.0.0.1:2375")
    with pytest.raises(Invalid, match="must run on this machine"):
        engines.find("docker", [])


def test_a_watcher_is_kept_from_the_engines_store_as_a_task_is(tmp_path):
    engine = engines.Engine("podman", [], [], rules={str(tmp_path): "none"})
    node = replace(from_flags(container_engine="none"), engine=engine)
    watches = Watches(Mock(), node, Mock(confinement="namespaces"))
    assert watches._rights["protected"][str(tmp_path)] == "none"


@pytest.mark.parametrize("grant", ["pid=host", "volume", "-v /a:/a", "/data:/data"])
def test_a_grant_that_is_none_is_refused(grant):
    with pytest.raises(Invalid, match="Give OPTION=VALUE"):
        engines.find("none", [grant])
