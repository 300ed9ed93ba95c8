"""What a courier is asked to do, and how to send one off."""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from typing import Literal

TALK_SECONDS = 10  # For the whole exchange with the receiver.
LIFE_SECONDS = 20  # With the start of the process, on a busy machine.
# No proxy, and none of Tickwork's keys.
_INHERITED = (
    "PYTHONPATH",
    "LD_LIBRARY_PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
)


class Undelivered(Exception):
    """Its message is for people, and quotes neither the URL nor what the receiver answered."""


@dataclass(frozen=True, kw_only=True)
class Errand:
    kind: Literal["post", "get", "mail", "apprise", "check"]
    url: str = field(repr=False)
    # The private ranges that it may reach; None for any, as the operator chose the URL.
    networks: list[str] | None
    headers: dict[str, str] = field(default_factory=dict)
    title: str = ""
    body: str = ""
    tone: str = "info"  # One of Apprise's types of message.
    thread: str = ""  # The same for an alert and its recovery.
    seconds: float = TALK_SECONDS


def run(errand: Errand) -> str:
    """Return what the courier has to say of its success, or raise `Undelivered`."""
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-m", "tickwork.core.alerts.courier"],
            input=json.dumps(asdict(errand)),
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # A traceback might quote the URL.
            text=True,
            timeout=LIFE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Undelivered(f"The sending process did not end within {LIFE_SECONDS} s.") from None
    except OSError as error:
        raise Undelivered(f"The sending process could not start: {error.strerror}.") from None
    if ended.returncode:
        raise Undelivered(ended.stdout or f"The sending process ended with {ended.returncode}.")
    return ended.stdout
