"""The users of the API. Each does one thing again and again, in a thread of its own."""

import random
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.chaos.load import Load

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


def asks_why(load: Load, chance: random.Random) -> None:
    wanted = {"state": chance.choice(["queued", "waiting"]), "limit": 10}
    if call := load.api.call("GET", "/projects/default/runs", params=wanted):
        waiting = [run for run in call.answer["items"] if run["state"] == wanted["state"]]
        load.evidence.waits_seen += len(waiting)
        load.evidence.unexplained.update(run["id"] for run in waiting if not run["reason"])


def changes_the_bundle(load: Load, chance: random.Random) -> None:
    load.upload_bundle()
    load.dawdle(chance)


def calls_the_webhook(load: Load, chance: random.Random) -> None:
    """A redelivery comes at the same time as the first, or long after it."""
    load.deliveries.append(name := secrets.token_hex(8))
    again = chance.choice([name, chance.choice(load.deliveries)])
    at_once(load.deliver, [name, again])


def brings_files(load: Load, chance: random.Random) -> None:
    load.bring_file(secrets.token_hex(8))
    load.dawdle(chance)


def decide_twice(load: Load, chance: random.Random) -> None:
    """Unlike the users, this must go on until every run has ended."""
    for run in sorted(load.evidence.seen_asking.copy() - load.evidence.decisions.keys()):
        at_once(partial(load.decide, run), ["approve", chance.choice(["approve", "reject"])])


USERS: list[User] = [
    *(requests_runs, pauses_and_resumes, stops, stops, fills_the_queue, asks_why),
    *(changes_the_bundle, calls_the_webhook, brings_files),
]
