import json
import re
import secrets
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.deploy.support import DEPLOY, program

SECRETS = ("MYSQL_ROOT_PASSWORD", "MYSQL_PASSWORD", "REDIS_PASSWORD", "TICKWORK_SECRET_KEY")
SETTINGS = {name: secrets.token_hex(24) for name in SECRETS}
SETTINGS["TICKWORK_PUBLIC_URL"] = "https://tickwork.example.com"


@pytest.fixture
def configure(tmp_path):
    shutil.copy(DEPLOY / "compose.yaml", tmp_path)
    shutil.copytree(DEPLOY / "nginx", tmp_path / "nginx")
    command = [program("docker-compose"), "config", "--format=json"]
    return lambda env: subprocess.run(command, cwd=tmp_path, env=env, capture_output=True)


@pytest.mark.parametrize("name", SETTINGS)
def test_nothing_has_a_default(configure, name):
    refusal = configure(SETTINGS | {name: ""})
    assert refusal.returncode
    assert name.encode() in refusal.stderr


def test_two_of_each_role_stand_behind_nginx_alone(configure):
    result = configure(SETTINGS)
    assert (result.returncode, result.stderr) == (0, b"")
    services = json.loads(result.stdout)["services"]
    ours = [each for each in services.values() if each["image"].startswith("tickwork")]
    roles = Counter(each["command"][0] for each in ours)
    assert roles == {"migrate": 1, "trigger": 2, "monitor": 2, "worker": 2, "web": 2}
    assert [name for name, each in services.items() if "ports" in each] == ["nginx"]

    def address(name):
        return services[name]["networks"]["front"]["ipv4_address"]

    upstream = Path(services["nginx"]["volumes"][1]["source"]).read_text()
    assert re.findall(r"server (\S+):8000", upstream) == [address("web-1"), address("web-2")]
    assert services["web-1"]["environment"]["TICKWORK_TRUSTED_PROXIES"] == address("nginx")
