"""Installing the agent as a systemd service. Its units work as the trigger's in `deploy/` do."""

from __future__ import annotations

import fcntl
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tickwork.common import atomic_file
from tickwork.common.errors import Conflict, Invalid, TickworkError
from trigger.agent import code_cache
from trigger.agent.flags import INSTALL
from trigger.node.options import Options
from trigger.runner.interpreter import PACKAGES

AGENT, RUNNER = "tickwork-agent.service", "tickwork-agent-runner.service"
UNITS = Path("/etc/systemd/system")
VARIABLES = Path("/etc/tickwork/agent.env")  # Private, as a proxy's URL may hold a password.
SYSTEMD_RUNS = Path("/run/systemd/system")
_KEPT_VARIABLES = re.compile(
    r"(?i:https_proxy|no_proxy)|SSL_CERT_(FILE|DIR)|TICKWORK_(LOG|JOURNAL|CACHE|BUILD)_\w+"
)

_AGENT_UNIT = """\
{heading}

[Unit]
Description=Tickwork agent
Requires={runner}
Wants=network-online.target
After={runner} network-online.target nss-user-lookup.target remote-fs.target
After=docker.socket docker.service
StartLimitIntervalSec=0

[Service]
# Root, to run tasks as other users, and with no sandbox, which every task would inherit.
Type=exec
EnvironmentFile={variables}
Environment={home}
Environment=TICKWORK_RUNNER_CGROUP={runner}
ExecStart={command}

# A restart detaches from the runner. A stop drains, and then has a minute to stop what is left.
RestartKillSignal=SIGUSR1
KillSignal=SIGTERM
Environment=TICKWORK_DRAIN_SECONDS=300
TimeoutStopSec=6min
KillMode=process
Delegate=yes
TasksMax=infinity
OOMPolicy=continue

# Status 2 is a bad setting, or a revoked credential.
Restart=always
RestartSec=1
RestartPreventExitStatus=2

[Install]
WantedBy=multi-user.target
"""
_RUNNER_UNIT = """\
# The cgroup of the agent's runner and tasks, which outlast a restart of the agent.

[Unit]
Description=Tickwork agent's runner and tasks
StopWhenUnneeded=yes
RefuseManualStart=yes
RefuseManualStop=yes

[Service]
Type=exec
ExecStart=/bin/sleep infinity
# Or `killall sleep` would end every task. It counts from systemd 250 on.
ExitType=cgroup
Delegate=yes
TasksMax=infinity
OOMPolicy=continue
# With SIGTERM, a task could exit with 0 behind its runner's back, and count as succeeded.
KillSignal=SIGKILL
SuccessExitStatus=SIGKILL
TimeoutStopSec=30
"""
_OLDEST_SYSTEMD = 244  # Before it, a restart cannot have a signal of its own.


def require_possible(node: Options) -> None:
    """Before joining, so that no token is used up for nothing."""
    if os.geteuid() != 0:
        raise Invalid({INSTALL: "Only root can install a service. Run it with sudo."})
    if not SYSTEMD_RUNS.is_dir():
        raise Invalid({INSTALL: "This machine does not run systemd."})
    version = re.search(r"\d+", _systemctl("--version"))
    if version and int(version[0]) < _OLDEST_SYSTEMD:
        raise Invalid({INSTALL: f"It needs systemd {_OLDEST_SYSTEMD}, and this is {version[0]}."})
    unit = UNITS / AGENT
    if unit.exists() and not unit.read_text().startswith(_heading(node) + "\n"):
        raise Conflict(f"{unit} is for another agent. Disable and delete it first.")
    if _is_running(node) and _systemctl("show", "--value", "-p", "MainPID", AGENT) == "0":
        raise Conflict(f"The agent {node.name} is running already. Stop it first.")


def install(node: Options, arguments: Sequence[str]) -> None:
    """Doing it again changes the flags, and keeps the runs."""
    program = node.folder / code_cache.PROGRAM
    _write(program, (PACKAGES / code_cache.PROGRAM).read_bytes(), 0o600)
    variables = [
        '{}="{}"\n'.format(name, re.sub(r'["\\$`]', r"\\\g<0>", value))
        for name, value in sorted(os.environ.items())
        if _KEPT_VARIABLES.fullmatch(name)
    ]
    _write(VARIABLES, os.fsencode("".join(variables)), 0o600)
    words = [_quoted(word).replace("$", "$$") for word in (str(program), *arguments)]
    unit = _AGENT_UNIT.format(
        heading=_heading(node),
        runner=RUNNER,
        variables=VARIABLES,
        home=_quoted(f"TICKWORK_HOME={node.home}"),
        command=" ".join([_quoted(sys.executable), *words]),
    )
    _write(UNITS / RUNNER, _RUNNER_UNIT.encode(), 0o644)
    _write(UNITS / AGENT, os.fsencode(unit), 0o644)
    _systemctl("daemon-reload")
    _systemctl("enable", AGENT)
    _systemctl("restart", AGENT)
    print(f"The agent {node.name} is installed as {AGENT}. Its log: journalctl -u {AGENT}")


def _heading(node: Options) -> str:
    return f"# Written by `agent.pyz {INSTALL}` for {_quoted(str(node.folder))}."


def _quoted(word: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return '"{}"'.format(escaped.replace("%", "%%"))


def _is_running(node: Options) -> bool:
    try:
        with node.lock_file.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _write(path: Path, content: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file.replacing(path) as file:
        file.write(content)
        os.fchmod(file.fileno(), mode)


def _systemctl(*arguments: str) -> str:
    done = subprocess.run(["systemctl", *arguments], capture_output=True, errors="replace")
    if done.returncode:
        raise TickworkError(f"systemctl {' '.join(arguments)} has failed: {done.stderr}")
    return done.stdout.strip()
