import subprocess
import sys


def test_a_role_loads_neither_the_client_nor_other_commands():
    code = "import sys, tickwork.cli.main as m; m.build_app('trigger'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert "tickwork.cli.server.roles" in loaded
    assert not {"django", "tickwork.client", "tickwork.cli.server.up"} & loaded
