"""A real agent's memory, and its speed beside a trigger's."""

import os
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from bench.agents.web_node import WebNode
from bench.findings import Findings
from bench.footprint import MIB
from bench.peers.job import SLOTS, new_job, wait_for
from tests.support.certificates import Authority
from tests.support.cluster import Role
from tests.support.remote import TlsFront, join_token

KINDS = ("trigger", "agent")  # Each is also the name of its node, and of that node's group.
PAUSE = 0.15


@contextmanager
def _agent(web: WebNode, python: str, name: str, *flags: str) -> Iterator[Role]:
    program = web.cluster.folder / "agent.pyz"
    program.write_bytes(web.http.get("/agent.pyz").raise_for_status().content)
    command = [python, str(program), f"--name={name}", f"--join-token={join_token([name])}", *flags]
    env = {name: os.environ[name] for name in ("PATH", "TICKWORK_HOME")}
    web.cluster.roles.append(role := Role(command, env, web.cluster.folder / f"{name}.log"))
    role.await_line("has joined")
    yield role
    role.send(signal.SIGTERM)
    role.wait()


def memory(table: Findings, web: WebNode, python: str) -> None:
    """Over TLS, and after it has executed a run."""
    from tests.support.domain import define, request_run
    from tests.support.runs import await_end

    with Authority() as authority, TlsFront(web.port, authority.server) as front:
        flags = f"--url={front.url}", f"--ca-file={authority.file}"
        with _agent(web, python, "idle", *flags) as role:
            await_end(request_run(define("once", group="idle", command="echo done")))
            time.sleep(3)
            agent = psutil.Process(role.process.pid)
            runners = web.cluster.runners("idle")
            family = {agent, *runners, *(c for r in [agent, *runners] for c in r.children(True))}
            sizes = [each.memory_full_info() for each in family]
    pss = sum(size.pss for size in sizes) / MIB
    name = f"An idle agent with its runner ({len(sizes)} processes), PSS in MiB"
    table.judge(name, pss, target="at most 40", is_met=pss <= 40)
    table.note("Of that, shared with no other process", sum(size.uss for size in sizes) / MIB)


def speed(
    table: Findings, web: WebNode, python: str, requests: int, runs: int, rounds: int
) -> None:
    trigger = web.cluster.trigger("trigger", "--group=trigger", f"--slots={SLOTS}")
    with _agent(web, python, "agent", f"--url={web.url}", f"--slots={SLOTS}"):
        near, far = _delays(web, requests)
        rates = [[_burst(kind, runs) for kind in KINDS] for _ in range(rounds)]
    trigger.send(signal.SIGTERM)
    trigger.wait()
    table.note("From a request to its start on a trigger, median ms", near)
    table.judge("On an agent", far, target="at most 1.5 times", is_met=far <= 1.5 * near)
    near, far = map(statistics.median, zip(*rates, strict=True))
    table.note(f"A burst of {runs:,} on a trigger, median runs a second", near)
    table.judge("On an agent", far, target="at least 70%", is_met=far >= 0.7 * near)


def _delays(web: WebNode, requests: int) -> list[float]:
    """For each kind, the median milliseconds. They take turns."""
    from tests.support.domain import define
    from tickwork.core.accounts import tokens

    headers = {"Authorization": f"Bearer {tokens.create_for_superuser('bench')}"}
    asked: dict[str, list[int]] = {kind: [] for kind in KINDS}
    with new_job() as near, new_job() as far:
        jobs = dict(zip(KINDS, (near, far), strict=True))
        for kind, job in jobs.items():
            define(job.name, group=kind, command=job.command)
        for number in range(1, requests + 1):
            for kind, job in jobs.items():
                # Unevenly, or requests could fall into step with a poll.
                time.sleep(PAUSE * (1 + number * 0.618 % 1))
                asked[kind].append(time.time_ns())
                path = f"/api/v1/projects/default/tasks/{job.name}/runs"
                web.http.post(path, json={}, headers=headers).raise_for_status()
                job.await_runs(number)
        return [
            statistics.median(b - a for a, b in zip(asked[kind], job.stamps(requests), strict=True))
            / 1e6
            for kind, job in jobs.items()
        ]


def _burst(kind: str, runs: int) -> float:
    """Runs a second, from the first start to the last."""
    from tests.support.domain import define
    from tickwork.core.db.clock import database_now
    from tickwork.core.db.database import batches
    from tickwork.core.gateway import nodes
    from tickwork.core.models import Run
    from tickwork.core.submitting import requests

    with new_job() as job:
        project = define(job.name, group=kind, command=job.command, concurrency=None).project
        nodes.set_drained(kind, True)
        for batch in batches([{"task": job.name}] * runs, requests.MAX_BATCH):
            requests.submit_batch(project, {"runs": list(batch)}, by="bench", now=database_now())
        nodes.set_drained(kind, False)
        job.await_runs(runs)
        wait_for(lambda: not Run.objects.unfinished().exists(), "the last results")
        stamps = job.stamps(runs)
    return (runs - 1) * 1e9 / (stamps[-1] - stamps[0])
