"""Tickwork: a scheduler that replaces the crontabs of a fleet."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Client", "Workflow", "task"]

if TYPE_CHECKING:
    from tickwork.client import Client
    from tickwork.sdk.flows import Workflow, task
else:

    def __getattr__(name):
        # Only when asked for: every command, and the runner, imports this package.
        if name not in __all__:
            raise AttributeError(f"module 'tickwork' has no attribute {name!r}")
        home = "tickwork.client" if name == "Client" else "tickwork.sdk.flows"
        return getattr(import_module(home), name)
