"""Keeping a node's runs while its new trigger loads, which on a busy machine can outlast a lease.

With a trigger attached, the runner freezes its tasks and does not kill them. While that trigger
beats, no monitor declares the node crashed.
"""

import fcntl
import os
import threading
import time
import warnings
from contextlib import closing, suppress

from django.conf import settings
from django.db import Error, connection

from tickwork.common import data_folder, node_flags
from tickwork.core.cluster import early_beat
from tickwork.core.db import database
from trigger.node.options import LOCK_NAME
from trigger.runner.client import HELLO_SECONDS, RunnerClient
from trigger.runner.clock import lease_clock
from trigger.runner.process_trees import processes


def keep_runs(given_name: str | None) -> None:
    """Call it before Django's apps are loaded."""
    name = node_flags.node_name(given_name)
    folder = data_folder.of_node(data_folder.path(), name)
    runner = None
    with suppress(OSError), (folder / LOCK_NAME).open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Or it would take a live one's runner.
        runner = RunnerClient.attach(folder, HELLO_SECONDS)
    if not runner:
        return
    database.use_deadlines()  # It also imports the driver, which two threads must not race to.
    warnings.filterwarnings("ignore", "Accessing the database during app initialization")
    # A quick start sends no beat, or a trigger that fails at each start would put its verdict off.
    process = processes.find(os.getpid())
    if process and lease_clock() - process.started_at > settings.TICKWORK_TIMING.heartbeat:
        _beat(name, runner)  # Not left to the thread, which has to compete with the loading.
    threading.Thread(target=_beat_until_joined, args=(name, runner), daemon=True).start()


def _beat_until_joined(name: str, runner: RunnerClient) -> None:
    """The runner drops this connection when the trigger attaches for good."""
    timing = settings.TICKWORK_TIMING
    give_up_at = lease_clock() + timing.max_silence  # A start may also hang.
    with closing(runner), closing(connection):
        time.sleep(timing.heartbeat)
        while lease_clock() < give_up_at and _beat(name, runner):
            time.sleep(timing.heartbeat)


def _beat(name: str, runner: RunnerClient) -> bool:
    """Return whether to go on."""
    try:
        return early_beat.send(name, runner.hello.runner_id)
    except Error:  # The trigger itself says what is wrong with the database.
        return True
