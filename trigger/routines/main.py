"""A routine's process: load its program, become the task's user, then run it.

The spawner starts this as the trigger's user, in `/` and with none of the task's variables. All
that the task controls arrives as data on the standard input.
"""

import encodings
import importlib
import json
import logging
import os
import pkgutil
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress

from trigger.routines.program import Failure, Program, Stopped, describe, load, shortened
from trigger.runner.kernel import become
from trigger.runner.masking.masker import Masker
from trigger.runner.protocol import Routine

PROGRAMS = {
    "http": "trigger.routines.http_request:HttpRequest",
    "sql": "trigger.routines.sql_statements:SqlStatements",
    "celery": "trigger.routines.celery_task:CeleryTask",
}
_CANCEL_AGAIN_SECONDS = 0.25
_LONGEST_CAUSE = 1000  # At 4 bytes a character, it still fits a line of the control pipe.


def main() -> None:
    order = json.load(sys.stdin)
    masker = Masker(order["masked"])
    logging.disable()  # Libraries log the errors that they also raise, with tracebacks.
    warnings.simplefilter("ignore")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    try:
        try:
            program = _load_program(Routine(**order["routine"]), order["env"], masker)
        finally:
            become(order["uid"], order["gid"], order["groups"])
        _enter(order["workdir"], order["user"])
        os.environ.update(order["env"])
        _run(program)
    except Exception as error:
        _report(error, order["control"], masker)
        os._exit(1)
    os._exit(0)  # Libraries' exit handlers would import more, or wait for their servers.


def _load_program(routine: Routine, variables: dict[str, str], masker: Masker) -> Program:
    sys.path += routine.import_path
    # A server may name any character set.
    load(*(f"encodings.{codec.name}" for codec in pkgutil.iter_modules(encodings.__path__)))
    module, _, name = PROGRAMS[routine.kind].partition(":")
    kind: type[Program] = getattr(importlib.import_module(module), name)
    return kind(routine, variables, masker)


def _enter(folder: str, user: str) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        raise Failure(
            f"User {user} cannot enter the working folder {folder}: {error.strerror}"
        ) from None


def _run(program: Program) -> None:
    # A signal handler would not be called while a driver waits in C, so a thread takes the signal.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    threading.Thread(target=_cancel_when_told, args=[program], daemon=True).start()
    try:
        program.run()
    except Stopped:
        _die_of_sigterm()


def _cancel_when_told(program: Program) -> None:
    signal.sigwait({signal.SIGTERM})
    program.stopping.set()
    try:
        # A cancellation that overtakes its query has no effect, so it is repeated.
        while program.cancel():
            time.sleep(_CANCEL_AGAIN_SECONDS)
    except Exception as error:
        print(f"Could not cancel: {describe(error)}", file=sys.stderr)
    _die_of_sigterm()


def _die_of_sigterm() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    signal.raise_signal(signal.SIGTERM)


def _report(error: Exception, control: str, masker: Masker) -> None:
    cause = " ".join(shortened(describe(error), _LONGEST_CAUSE, masker).split())
    print(cause, file=sys.stderr)
    with suppress(OSError):
        pipe = os.open(control, os.O_WRONLY | os.O_NONBLOCK)
        os.write(pipe, f"failed {cause}\n".encode(errors="replace"))
