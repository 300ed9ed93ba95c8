import subprocess
import sys
from pathlib import Path

from tests.deploy.support import DEPLOY, program
from tests.trigger.agent.test_service import ARGUMENTS, prepare
from trigger.agent import flags, service


def test_systemd_has_nothing_to_say_of_any_unit(tmp_path):
    for unit in DEPLOY.glob("systemd/*.service"):
        text = unit.read_text().replace("/opt/tickwork/current", str(Path(sys.prefix)))
        (tmp_path / unit.name).write_text(text)
    names = ["trigger", "runner", "monitor", "worker", "web@8001", "web@8002"]
    units = [tmp_path / f"tickwork-{name}.service" for name in names]
    verify(units)


def test_nor_of_those_that_an_agent_installs(tmp_path, monkeypatch):
    service.install(prepare(tmp_path, monkeypatch), flags.without_token(flags.parse(ARGUMENTS)))
    verify(service.UNITS.iterdir())


def verify(units):
    said = subprocess.run([program("systemd-analyze"), "verify", *units], capture_output=True)
    # An unknown directive is only a warning.
    assert (said.returncode, said.stdout + said.stderr) == (0, b"")
