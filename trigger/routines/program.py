"""What the routines' programs have in common."""

import importlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar

from trigger.runner.masking.masker import Masker
from trigger.runner.protocol import Routine

SHOWN_CHARACTERS = 4096  # Of an answer or a result.
CONNECT_SECONDS = 30
# Said in place of a library's own words, which would quote a part of the password.
PASSWORD_ADVICE = "In a password, @, /, ? and # must be percent-encoded"


class Failure(Exception):
    """Its message is the whole explanation."""


class Stopped(Exception):
    """The program has given up, as it was told to."""


class Program(ABC):
    """The constructor may run as root, and only loads code. `run` is called as the task's user.

    That user may be unable to read Tickwork's interpreter and packages, so whatever a library
    would import on first use must be imported by the constructor.
    """

    lazy_modules: ClassVar[tuple[str, ...]] = ()

    def __init__(self, routine: Routine, variables: Mapping[str, str], masker: Masker) -> None:
        self.routine = routine
        self.definition = routine.definition
        self.variables = variables
        self.stopping = threading.Event()
        self._masker = masker
        load(*self.lazy_modules)
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Load the rest of what `run` needs, using no file or address that the task names."""

    @abstractmethod
    def run(self) -> None:
        """Do the work, and print the log."""

    def cancel(self) -> bool:
        """Called again and again from another thread, once `stopping` is set.

        Return whether `run` has something to wind up. If not, the process ends at once.
        """
        return False

    def check_for_stop(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    def shortened(self, text: str, length: int = SHOWN_CHARACTERS) -> str:
        return shortened(text, length, self._masker)


def shortened(text: str, length: int, masker: Masker) -> str:
    """Masked here already, as the runner would not know a secret that has been cut in two."""
    return masker.mask(text[:length], length) + ("..." if len(text) > length else "")


def load(*modules: str) -> None:
    """Import those that exist: which do depends on the platform and on libraries' versions."""
    for module in modules:
        with suppress(ImportError):
            importlib.import_module(module)


def describe(error: BaseException) -> str:
    if isinstance(error, Failure):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
