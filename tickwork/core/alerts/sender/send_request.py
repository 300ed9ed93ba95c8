"""What a sender process is asked to do, and how to start one."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from typing import Literal

from tickwork.common import proxies
from tickwork.core.alerts.sender.outcome import Outcome, Undelivered

TALK_SECONDS = 10  # For the whole exchange with the receiver.
LIFE_SECONDS = 20  # With the start of the process, on a busy machine.
# None of Tickwork's keys, and no proxy: a library would use that without a check.
_INHERITED = (
    "PYTHONPATH",
    "LD_LIBRARY_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
)


@dataclass(frozen=True, kw_only=True)
class SendRequest:
    kind: Literal["post", "get", "mail", "apprise", "check"]
    url: str = field(repr=False)
    # The private ranges that it may reach; None for any, as the operator chose the URL.
    networks: list[str] | None
    domains: list[str] = field(default_factory=list)  # Those that a proxy may look up itself.
    proxies: dict[str, str] = field(default_factory=proxies.variables, repr=False)
    headers: dict[str, str] = field(default_factory=dict)
    title: str = ""
    body: str = ""
    recipients: list[str] = field(default_factory=list)  # Of a mail.
    text: dict[str, str] = field(default_factory=dict)  # For Apprise: the fields of a `Text`.
    tone: str = "info"  # One of Apprise's types of message.
    incident_keys: list[str] = field(default_factory=list)  # A recovery may resolve several.
    settled: dict[str, str] = field(default_factory=dict)  # From the last try's outcome.
    seconds: float = TALK_SECONDS


def attempt(request: SendRequest) -> Outcome:
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-m", "tickwork.core.alerts.sender"],
            input=json.dumps(asdict(request)),
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # A traceback might quote the URL.
            text=True,
            timeout=LIFE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Outcome(error=f"The sending process did not end within {LIFE_SECONDS} s.")
    except OSError as error:
        return Outcome(error=f"The sending process could not start: {error.strerror}.")
    if ended.returncode:
        return Outcome(error=f"The sending process ended with {ended.returncode}.")
    return Outcome(**json.loads(ended.stdout))


def run(request: SendRequest) -> None:
    """As `attempt`, but a failure raises `Undelivered`."""
    if error := attempt(request).error:
        raise Undelivered(error)
