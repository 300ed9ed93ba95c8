"""Watching runs that real triggers execute."""

from pathlib import Path

import psutil

from tests.support.domain import fresh
from tests.support.waiting import wait_until
from tickwork.core.logs import logs
from tickwork.core.models import Node


def await_state(run, state, timeout=30):
    wait_until(lambda: fresh(run).state == state, f"run {run.pk} to be {state}", timeout)
    return fresh(run)


def await_end(run):
    wait_until(lambda: fresh(run).is_finished, f"run {run.pk} to end")
    return fresh(run)


def log_of(run, number=1):
    attempt = run.attempts.filter(number=number).first()
    return "".join(logs.pages(attempt.pk)) if attempt else ""


def await_output(run, text, number=1):
    wait_until(lambda: text in log_of(run, number), f"{text!r} in the log of run {run.pk}")


def whole_log(run, number=1):
    complete = run.attempts.with_log_complete().filter(number=number, log_complete=True)
    wait_until(complete.exists, f"the whole log of run {run.pk}")
    return log_of(run, number)


def node(name="node-1"):
    return Node.objects.get(name=name)


def await_beats(count, name="node-1"):
    """Let time pass as the node itself counts it."""
    goal = node(name).beats + count
    wait_until(lambda: node(name).beats >= goal, f"{count} heartbeats of {name}")


def until_told(cluster, each_pass=":"):
    """A command that goes on until the test calls `tell_to_end`."""
    return f"until [ -e {cluster.shared}/end ]; do {each_pass}; sleep 0.1; done"


def tell_to_end(cluster):
    (cluster.shared / "end").touch()


def ticking(cluster):
    """The same, and it writes its attempt's number ten times a second."""
    return until_told(cluster, f"echo $TICKWORK_ATTEMPT >> {cluster.shared}/ticks")


def await_ticks(cluster, count, timeout=30):
    """Wait until a `ticking` task has been seen to execute for so many more ticks."""
    goal = len(cluster.lines("ticks")) + count
    wait_until(lambda: len(cluster.lines("ticks")) >= goal, f"{count} more ticks", timeout)


def is_frozen(cluster):
    """Whether there are task processes, and a signal or their cgroup has stopped them all."""
    try:
        processes = cluster.task_processes()
        return bool(processes) and all(map(_is_stopped, processes))
    except (psutil.Error, OSError):
        return False


def _is_stopped(process):
    if process.status() == psutil.STATUS_STOPPED:
        return True
    for line in Path(f"/proc/{process.pid}/cgroup").read_text().splitlines():
        for mount in psutil.disk_partitions(all=True):
            if line.startswith("0::/") and mount.fstype == "cgroup2":
                events = Path(mount.mountpoint + line[3:], "cgroup.events")
                return events.exists() and "frozen 1" in events.read_text()
    return False
