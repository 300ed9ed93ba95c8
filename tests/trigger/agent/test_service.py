"""Installing the service, with a stand-in for `systemctl` that notes what it is asked."""

import os
import stat
from dataclasses import replace

import pytest

from tests.deploy.support import DEPLOY
from tickwork.common.errors import TickworkError
from trigger.agent import flags, service
from trigger.options import from_flags

ARGUMENTS = ["--url=https://a.test", "--join-token=twj_secret", '--env-file=/a b/50%$"x']


def prepare(tmp_path, monkeypatch):
    (tmp_path / "agent.pyz").write_text("the program")
    systemctl = tmp_path / "systemctl"
    systemctl.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/asked\necho systemd 252\n')
    systemctl.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(service, "PACKAGES", tmp_path)
    monkeypatch.setattr(service, "SYSTEMD_RUNS", tmp_path)
    monkeypatch.setattr(service, "UNITS", tmp_path / "units")
    monkeypatch.setattr(service, "VARIABLES", tmp_path / "agent.env")
    return replace(from_flags(name="far"), home=tmp_path / "data folder")


@pytest.fixture
def node(tmp_path, monkeypatch):
    return prepare(tmp_path, monkeypatch)


def test_the_unit_has_the_flags_and_no_secret(node, tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", 'http://ann:pa"$s@proxy.test')
    service.require_possible(node)
    service.install(node, flags.without_token(flags.parse(ARGUMENTS)))

    unit = (service.UNITS / service.AGENT).read_text()
    program = node.folder / "agent.pyz"
    assert f'"{program}" "--url=https://a.test" "--env-file=/a b/50%%$$\\x22x"\n' in unit
    assert "twj_" not in unit
    assert "proxy.test" not in unit
    assert program.read_text() == "the program"
    assert 'HTTPS_PROXY="http://ann:pa\\"\\$s@proxy.test"\n' in service.VARIABLES.read_text()
    assert stat.S_IMODE(service.VARIABLES.stat().st_mode) == 0o600
    asked = (tmp_path / "asked").read_text().splitlines()
    assert asked[1:] == ["daemon-reload", f"enable {service.AGENT}", f"restart {service.AGENT}"]

    service.require_possible(node)
    with pytest.raises(TickworkError, match="is for another agent"):
        service.require_possible(replace(node, name="other"))


def test_its_units_stop_and_restart_as_those_of_a_trigger_do(node):
    def directives(unit):
        own = ("#", "ExecStart", "EnvironmentFile", "State", "CPU", "Environment=TICKWORK_RUNNER")
        lines = unit.read_text().partition("[Service]")[2].splitlines()
        return {line for line in lines if not (line.startswith(own) or "TICKWORK_HOME" in line)}

    service.install(node, [])
    for name, role in ((service.AGENT, "trigger"), (service.RUNNER, "runner")):
        shipped = DEPLOY / f"systemd/tickwork-{role}.service"
        assert directives(service.UNITS / name) == directives(shipped)


def test_it_takes_systemd_and_root(node, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "SYSTEMD_RUNS", tmp_path / "absent")
    with pytest.raises(TickworkError, match="does not run systemd"):
        service.require_possible(node)
    monkeypatch.setattr(os, "geteuid", lambda: 1)
    with pytest.raises(TickworkError, match="Only root"):
        service.require_possible(node)
