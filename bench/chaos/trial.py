"""One seed's run, inside its sandbox: start the cluster, load it, hurt it, gather the evidence."""

import math
import os
import pickle
import random
import shutil
import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from bench.chaos import plan, sandbox, tasks, upgrade
from bench.chaos.api import Api
from bench.chaos.evidence import Blow, Evidence, read_diary
from bench.chaos.faults import inflict
from bench.chaos.installation import Installation
from bench.chaos.load import Load
from bench.chaos.members import OFFER, comes_true, task_processes
from bench.chaos.records import Records
from bench.chaos.sandbox import Setup
from bench.chaos.users import USERS, decide_twice, play

START_SECONDS = 120.0
SETTLE_SECONDS = 45.0
WARM_UP_SECONDS = 2.0
REST_SECONDS = 0.2
STRAGGLERS = 1  # So many faults of an episode may last into the next.
LOOK_INTERVAL = 0.1


def run_trial(folder: Path, setup: Setup) -> Evidence:
    evidence = Evidence(offer=OFFER)
    # Before the roles start, as some have mount namespaces of their own.
    task_folder = sandbox.mount_tmpfs(folder / "tasks", megabytes=512)
    site = Installation(folder, setup, evidence)
    new_records = partial(Records, lambda: site.databases.url, evidence)
    for step in (site.tend, new_records().glance, *(web.greet for web in site.webs.values())):
        _in_thread(_for_ever, step)
    _await_start(site)
    api = Api({name: web.port for name, web in site.webs.items()}, site.token, evidence)
    load, records = Load(api, task_folder, evidence), new_records()
    load.define_projects()
    users = []
    if setup.release:
        users += _add_load([*tasks.OLD_TASKS, *tasks.OLD_WORKFLOWS], load, setup)
        upgrade.roll(site, load, evidence)
    site.add_agents(load.join_token())
    load.define_new_projects()
    _await_start(site)
    if not comes_true(records.have_new_runners, SETTLE_SECONDS, interval=0.3):
        evidence.mishaps.append("A runner of the old release was never replaced")
    users += _add_load([*tasks.TASKS, *tasks.WORKFLOWS], load, setup)
    evidence.ended_early = records.ended_runs()
    has_settled = threading.Event()
    decide = partial(decide_twice, load, new_records(), random.Random(setup.seed))
    deciding = _in_thread(_until, has_settled, decide)
    time.sleep(WARM_UP_SECONDS)

    api.faults_end_at = math.inf
    _hurt(site, load, setup)
    api.faults_end_at = time.time()

    load.wind_down()
    for user in users:
        user.join()
    if not comes_true(site.is_up, SETTLE_SECONDS):
        evidence.mishaps.append("Not every role came back after the last fault")
    for web in site.webs:
        upload = partial(load.try_upload, load.new_upload("script"), web)
        if not comes_true(upload, SETTLE_SECONDS, interval=0.3):
            evidence.mishaps.append(f"{web} took no write after the last fault")
    load.undo_late_pauses()
    records = new_records()  # The first has lost its connection.
    _await_settling(site, records)
    has_settled.set()
    deciding.join()
    records.collect()
    load.download_versions()
    evidence.strays = _describe_task_processes()
    evidence.executions = read_diary(load.diary.read_text().rpartition("\n")[0])
    evidence.logs = site.logs()
    for name, node in site.nodes.items():
        shutil.copytree(node.folder / "journal", folder / f"{name}-journal")
    return evidence


def _add_load(names: Iterable[str], load: Load, setup: Setup) -> list[threading.Thread]:
    """Define those of these tasks that are wanted and new, and start their users."""
    before = set(load.evidence.tasks)
    new = {name for name in names if not setup.aim or name in setup.aim.tasks} - before
    load.define_tasks(new)
    return [
        _in_thread(play, load, user, random.Random(f"{setup.seed} {number}"))
        for number, (user, needed) in enumerate(USERS)
        if needed <= new
    ]


def _await_start(site: Installation) -> None:
    comes_true(lambda: site.is_up() or site.evidence.mishaps, START_SECONDS)
    if not site.is_up():
        raise RuntimeError(f"The cluster did not start: {site.evidence.mishaps}")


def _await_settling(site: Installation, records: Records) -> None:
    """For as long as the backlog shrinks, which on a slow machine takes minutes."""
    fewest, give_up_at = math.inf, math.inf
    # The database does not show that a crashed attempt's late result is still on its way.
    while site.has_unsent_artifacts() or not records.have_settled():
        if (left := records.unfinished_runs()) < fewest:
            fewest, give_up_at = left, time.monotonic() + SETTLE_SECONDS
        elif time.monotonic() > give_up_at:
            return
        time.sleep(0.3)


def _hurt(site: Installation, load: Load, setup: Setup) -> None:
    """Follow the plan until enough faults have taken effect."""
    evidence, locks = site.evidence, defaultdict(threading.Lock)
    lasting: list[threading.Thread] = []

    def strike(fault: plan.Fault, held: list[AbstractContextManager[bool]]) -> None:
        time.sleep(fault.after)
        with ExitStack() as stack:
            for lock in held:
                stack.enter_context(lock)
            start = time.time()
            took_effect = inflict(fault, site, load)
        is_long = fault.seconds > plan.lease_of(fault.target)
        evidence.blows.append(
            Blow(fault.kind, fault.target, start, time.time(), took_effect, is_long)
        )

    def lacking_with(at_most: int) -> int:
        """Wait until no more faults than that go on, and suppose that those take effect."""
        comes_true(lambda: sum(each.is_alive() for each in lasting) <= at_most, math.inf)
        lasting[:] = [each for each in lasting if each.is_alive()]
        return setup.faults - sum(blow.took_effect for blow in evidence.blows) - len(lasting)

    episodes = plan.episodes(setup.seed, has_bucket=setup.has_bucket, aim=setup.aim)
    while lacking_with(0 if setup.aim else STRAGGLERS) > 0 or lacking_with(0) > 0:
        if len(evidence.blows) > 3 * setup.faults + 10:
            raise RuntimeError("Most faults take no effect")
        time.sleep(REST_SECONDS)
        episode = next(episodes)
        if is_alone := len(episode) == 1:  # It is to meet a whole cluster.
            lacking_with(0)
            comes_true(site.is_up, 5)
        for fault in episode[: max(0, lacking_with(STRAGGLERS))]:
            lasting.append(_in_thread(strike, fault, [locks[each] for each in fault.parts]))
        if is_alone:
            lacking_with(0)


def _describe_task_processes() -> list[str]:
    found = []
    for process in task_processes():
        with suppress(psutil.Error):
            env = process.environ()
            found.append(f"run {env['TICKWORK_RUN_ID']} attempt {env['TICKWORK_ATTEMPT']}")
    return found


def _for_ever(step: Callable[[], None]) -> None:
    _until(threading.Event(), step)


def _until(done: threading.Event, step: Callable[[], None]) -> None:
    while not done.wait(LOOK_INTERVAL):
        step()


def _in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _break_down(failure: threading.ExceptHookArgs) -> None:
    """A run that has lost its observer or one of its users must not pass."""
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main(folder: str) -> None:
    sandbox.prepare()
    threading.excepthook = _break_down
    evidence = run_trial(Path(folder), pickle.loads(Path(folder, sandbox.SETUP_FILE).read_bytes()))
    Path(folder, sandbox.EVIDENCE_FILE).write_bytes(pickle.dumps(evidence))
    os._exit(0)  # The kernel kills all else in the namespace.


if __name__ == "__main__":
    main(*sys.argv[1:])
