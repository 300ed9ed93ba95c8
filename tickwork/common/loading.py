"""Importing much at once, as a process does when it starts."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def for_good() -> Iterator[None]:
    """The garbage collector passes over all that is loaded: meanwhile, later, and at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
