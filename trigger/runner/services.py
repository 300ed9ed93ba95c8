"""The parts of a runner that its attempts use."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from trigger.runner.bundles.builds import Builds
from trigger.runner.bundles.copies import Copies
from trigger.runner.isolation.accounts import Accounts
from trigger.runner.journal import JournalWriter
from trigger.runner.loop import Loop
from trigger.runner.process_trees.trees import ProcessTrees
from trigger.runner.protocol import Ended, Start, Status
from trigger.runner.spawning import Spawning
from trigger.runner.starts.scripts import ScriptCache
from trigger.runner.starts.workspace import Workspace

if TYPE_CHECKING:
    from trigger.runner.containers.requests import Requests


@dataclass(frozen=True)
class Services:
    node_folder: Path
    loop: Loop
    accounts: Accounts
    confinement: str  # "namespaces" or "landlock"; empty for none.
    journal: JournalWriter
    workspace: Workspace
    scripts: ScriptCache
    copies: Copies
    builds: Builds
    trees: ProcessTrees
    spawning: Spawning
    container_requests: Callable[[], Requests]  # The first call starts the helper.
    has_lease: Callable[[], bool]
    lease_until: Callable[[], float]
    on_status: Callable[[Status], None]
    on_ended: Callable[[Start, Ended], None]
