"""The users of the API. Each does one thing again and again, in a thread of its own."""

import random
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.chaos.load import Load
from bench.chaos.records import Records
from bench.chaos.tasks import BULKY, PROJECTS

User = Callable[[Load, random.Random], None]


def at_once(work: Callable[[str], None], arguments: list[str]) -> None:
    with ThreadPoolExecutor() as threads:
        list(threads.map(work, arguments))


def play(load: Load, user: User, chance: random.Random) -> None:
    while not load.winding_down.is_set():
        user(load, chance)
        load.dawdle(chance)


def requests_runs(load: Load, chance: random.Random) -> None:
    load.request(chance.choice(["flaky", "flaky", "flaky", "serial"]))


def fills_the_queue(load: Load, chance: random.Random) -> None:
    load.request("team-asked")
    load.dawdle(chance)


def pauses_and_resumes(load: Load, chance: random.Random) -> None:
    if run := load.request("pausable"):
        for action in ("pause", "resume"):
            load.dawdle(chance)
            load.steer(run, action)
        load.resumed.append(run)


def stops(load: Load, chance: random.Random) -> None:
    if run := load.request(chance.choice(["endless", "endless", "endless-flow"])):
        for action in chance.choice([["stop"], ["pause", "stop"], ["pause", "resume", "stop"]]):
            load.dawdle(chance)
            load.steer(run, action)


def edits(load: Load, chance: random.Random) -> None:
    """A task with no limit is locked in another way. No due time may be lost between the two."""
    load.edit("each-second", concurrency=chance.choice([1, None]))
    load.winding_down.wait(chance.uniform(1, 5))


def asks_why(load: Load, chance: random.Random) -> None:
    wanted = {"state": chance.choice(["queued", "waiting"]), "limit": 10}
    project = chance.choice(["default", "default", *PROJECTS])
    if call := load.api.call("GET", f"/projects/{project}/runs", params=wanted):
        waiting = [run for run in call.answer["items"] if run["state"] == wanted["state"]]
        load.evidence.waits_seen += len(waiting)
        load.evidence.unexplained.update(run["id"] for run in waiting if not run["reason"])


def uploads(kind: str, load: Load, chance: random.Random) -> None:
    load.upload(load.new_upload(kind))
    load.winding_down.wait(chance.uniform(1, 5))


def follows_up_on_faults(load: Load, chance: random.Random) -> None:
    while not load.winding_down.wait(0.1):
        if load.wanted_runs:
            load.request(load.wanted_runs.popleft())
        if load.unanswered_uploads:
            load.upload(load.unanswered_uploads.popleft())


def calls_the_webhook(load: Load, chance: random.Random) -> None:
    """A redelivery comes at the same time as the first, or long after it."""
    load.deliveries.append(name := secrets.token_hex(8))
    again = chance.choice([name, chance.choice(load.deliveries)])
    at_once(load.deliver, [name, again])


def brings_files(load: Load, chance: random.Random) -> None:
    load.bring_file(secrets.token_hex(8))
    load.dawdle(chance)


def decide_twice(load: Load, records: Records, chance: random.Random) -> None:
    """Unlike the users, this must go on until every run has ended."""
    for run in sorted(records.asking() - load.evidence.decisions.keys()):
        at_once(partial(load.decide, run), ["approve", chance.choice(["approve", "reject"])])


# Each begins once its tasks are defined.
USERS: list[tuple[User, set[str]]] = [
    (requests_runs, {"flaky", "serial"}),
    (pauses_and_resumes, {"pausable"}),
    *[(stops, {"endless", "endless-flow"})] * 2,
    (fills_the_queue, {"team-asked"}),
    # Not before the upgrade, as 1.0.0 gave a retry the latest version of its script.
    *[(partial(uploads, kind), {"shop-relay"}) for kind in ("script", "bundle")],
    (follows_up_on_faults, {BULKY}),
    (edits, {"each-second"}),
    (asks_why, {"edge-long"}),
    (calls_the_webhook, {"shop-webhook"}),
    (brings_files, {"ops-file"}),
]
