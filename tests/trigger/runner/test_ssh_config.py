import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import ordinary_user
from tests.trigger.runner.support import needs_root

CONFINED = """
import os, sys
from trigger.runner.isolation import confinement
from trigger.runner.isolation import ssh_config
ssh_config.MAIN_FILES = (sys.argv[1],)
confinement.enter(confinement.NAMESPACES, {})
for path in sys.argv[2:]:
    print(os.stat(path).st_uid == os.getuid(), open(path).readline().strip())
"""


@needs_root
def test_a_confined_task_owns_every_file_that_ssh_includes():
    """The layout is Fedora's and Red Hat's, where an included file includes a link."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        etc = Path(name)
        etc.chmod(0o755)
        (etc / "config.d/disabled").mkdir(parents=True)
        (etc / "config").write_text("# Include other\n\nInclude config.d/*.conf missing/*\n")
        (etc / "config.d/50.conf").write_text(f'Match final all\n\tinclude="{etc}/policy"\n')
        (etc / "config.d/private.conf").touch(0o600)
        (etc / "default").write_text("Ciphers aes256-ctr\nInclude config.d/50.conf\n")
        (etc / "policy").symlink_to("default")
        (etc / "other").write_text("other\n")
        files = [etc / name for name in ("config", "config.d/50.conf", "policy", "other")]
        command = [*ordinary_user.wrapper(), sys.executable, "-c", CONFINED, *files]

        seen = subprocess.check_output(command, text=True, cwd=ordinary_user.ROOT)

    assert seen == "True Match final all\nTrue Ciphers aes256-ctr\nFalse other\n"
