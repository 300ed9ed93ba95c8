"""Reads a send request from stdin, and writes the outcome to stdout."""

import json
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import asdict
from ipaddress import ip_network
from typing import NoReturn

from tickwork.core.alerts.sender import faults
from tickwork.core.alerts.sender.guard import Guard
from tickwork.core.alerts.sender.outcome import Outcome, Undelivered
from tickwork.core.alerts.sender.send_request import SendRequest


def main() -> NoReturn:
    request = SendRequest(**json.load(sys.stdin))
    handle = _handler_for(request.kind)
    guard = Guard([ip_network(network) for network in request.networks or []])
    if request.networks is not None:
        sys.addaudithook(guard.inspect)
    outcome = Outcome(settled=request.settled)
    late = f"The receiver did not answer within {request.seconds:g} s."
    signal.signal(signal.SIGALRM, lambda *_: _leave(outcome, late))
    signal.setitimer(signal.ITIMER_REAL, request.seconds)
    try:
        handle(request, outcome)
    except Exception as error:
        outcome.is_permanent = isinstance(error, Undelivered) and error.is_permanent
        _leave(outcome, guard.refusal or faults.explain(error))
    _leave(outcome, "")


def _handler_for(kind: str) -> Callable[[SendRequest, Outcome], None]:
    """Loads only the libraries that this request needs."""
    if kind in ("post", "get"):
        from tickwork.core.alerts.sender import web

        return web.send
    if kind == "mail":
        from tickwork.core.alerts.sender import mail

        return mail.send
    from tickwork.core.alerts.sender import services

    return services.send if kind == "apprise" else services.check


def _leave(outcome: Outcome, error: str) -> NoReturn:
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    outcome.error = error
    print(json.dumps(asdict(outcome)), flush=True)
    os._exit(0)  # A library could catch an exception, or wait for a thread.


if __name__ == "__main__":
    main()
