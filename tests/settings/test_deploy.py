import subprocess
import sys
from pathlib import Path

MANAGE = Path(__file__).parents[2] / "manage.py"


def test_djangos_deployment_check_is_clean_behind_tls(env):
    env(PUBLIC_URL="https://cron.example.com")
    command = [sys.executable, MANAGE, "check", "--deploy"]
    check = subprocess.run(command, capture_output=True, text=True, check=False)
    assert check.stdout + check.stderr == "System check identified no issues (0 silenced).\n"
