"""Reads an errand from stdin, and writes the outcome to stdout."""

import json
import os
import signal
import sys
from collections.abc import Callable
from ipaddress import ip_network
from typing import NoReturn

from tickwork.core.alerts.courier import faults
from tickwork.core.alerts.courier.errand import Errand
from tickwork.core.alerts.courier.guard import Guard


def main() -> NoReturn:
    errand = Errand(**json.load(sys.stdin))
    carry = _carrier(errand.kind)
    guard = Guard([ip_network(network) for network in errand.networks or []])
    if errand.networks is not None:
        sys.addaudithook(guard.inspect)
    late = f"The receiver did not answer within {errand.seconds:g} s."
    signal.signal(signal.SIGALRM, lambda *_: _leave(1, late))
    signal.setitimer(signal.ITIMER_REAL, errand.seconds)
    try:
        _leave(0, carry(errand) or "")
    except Exception as error:
        _leave(1, guard.refusal or faults.explain(error))


def _carrier(kind: str) -> Callable[[Errand], str | None]:
    """Loads only the libraries that this errand needs."""
    if kind in ("post", "get"):
        from tickwork.core.alerts.courier import web

        return web.request
    if kind == "mail":
        from tickwork.core.alerts.courier import mail

        return mail.send
    from tickwork.core.alerts.courier import services

    return services.send if kind == "apprise" else services.check


def _leave(status: int, words: str) -> NoReturn:
    os.write(1, words.encode("ascii", errors="replace"))
    os._exit(status)  # A library could catch an exception, or wait for a thread.


if __name__ == "__main__":
    main()
