"""Inflicting faults. Each function heals its fault, and returns whether it really took effect."""

import errno
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from bench.chaos import store_faults, upload_faults
from bench.chaos.evidence import Harm, Spell
from bench.chaos.front import Trick
from bench.chaos.installation import Installation
from bench.chaos.load import Load
from bench.chaos.members import TIMEOUT, Member, comes_true, have_died
from bench.chaos.plan import ALL_WEBS, IN_UPLOADS, Fault

TRIGGER_COMMITS = (
    b"INSERT INTO `tickwork_attempt`",
    b"UPDATE `tickwork_attempt`",
    b"INSERT INTO `tickwork_run`",
    b"INTO `tickwork_logchunk`",
    b"UPDATE `tickwork_node`",
)
WEB_COMMITS = (b"INSERT INTO `tickwork_run`", b"`tickwork_run`")
CLOCK_OFFSETS = (-86_400, -600, -30, 30, 600, 86_400)


def inflict(fault: Fault, site: Installation, load: Load) -> bool:
    verb, _, rest = fault.kind.partition(" ")
    if fault.kind in store_faults.BY_KIND:
        return store_faults.BY_KIND[fault.kind](fault, site)
    if fault.kind in IN_UPLOADS:
        return upload_faults.kill_web(fault, site, load)
    if fault.target == ALL_WEBS:
        return _kill_all_webs(fault, site)
    if isinstance(fault.kind, Trick):
        return _play(fault.kind, fault, site)
    if rest in ("runner", "agent's runner"):
        return (_kill_runner if verb == "kill" else _freeze_runner)(fault, site)
    return _BY_VERB[verb](fault, site)


def _when_up(fault: Fault, site: Installation) -> Member:
    member = site.members[fault.target]
    comes_true(lambda: member.is_up, TIMEOUT)
    return member


def _have_stopped(processes: list[psutil.Process]) -> bool:
    with suppress(psutil.Error):
        return bool(processes) and comes_true(
            lambda: all(process.status() == psutil.STATUS_STOPPED for process in processes), 1
        )
    return False


def _kill(fault: Fault, site: Installation) -> bool:
    member = _when_up(fault, site)
    runner_died = "runner" not in fault.kind or _kill_runner(fault, site)
    died = have_died(member.end(signal.SIGKILL, down_for=fault.seconds))
    time.sleep(fault.seconds)
    return died and runner_died


def _kill_all_webs(fault: Fault, site: Installation) -> bool:
    webs = site.webs.values()
    comes_true(lambda: all(web.is_up for web in webs), TIMEOUT)
    killed = [web.end(signal.SIGKILL, down_for=fault.seconds) for web in webs]
    began = time.time()
    time.sleep(fault.seconds)
    if died := all(map(have_died, killed)):
        site.evidence.spells.append(Spell(Harm.NO_GATEWAY, ALL_WEBS, began, time.time()))
    return died


def _detach(fault: Fault, site: Installation) -> bool:
    member = _when_up(fault, site)
    return member.is_up and have_died(member.end(signal.SIGUSR1, down_for=0), 5)


def _freeze(fault: Fault, site: Installation) -> bool:
    member = _when_up(fault, site)
    frozen = member.send(signal.SIGSTOP)
    stopped = _have_stopped(frozen)
    time.sleep(fault.seconds)
    for process in frozen:
        with suppress(psutil.Error):
            process.resume()
    return stopped


def _kill_runner(fault: Fault, site: Installation) -> bool:
    _when_up(fault, site)
    node, began = site.nodes[fault.target], time.time()
    if not (runner := node.signal_runner(signal.SIGKILL)):
        return False
    node.note(Harm.RUNNER_KILLED, began)
    return have_died([runner])


def _freeze_runner(fault: Fault, site: Installation) -> bool:
    _when_up(fault, site)
    node, began = site.nodes[fault.target], time.time()
    if not (runner := node.signal_runner(signal.SIGSTOP)):
        return False
    stopped = _have_stopped([runner])
    # Its node kills a runner that has not answered for a lease.
    was_killed = have_died([runner], fault.seconds)
    with suppress(psutil.Error):
        runner.resume()
    node.note(Harm.RUNNER_FROZEN, began)
    if was_killed or have_died([runner], 0.3):
        node.note(Harm.RUNNER_KILLED, began)
    return stopped


def _disturb_links(fault: Fault, site: Installation) -> bool:
    harm, stores = fault.kind.split()
    links = _when_up(fault, site).links
    proxies = [proxy for name, proxy in links.items() if stores in (name, "both")]
    before = [proxy.disturbances for proxy in proxies]
    for proxy in proxies:
        if harm == "cut":
            proxy.cut()
        elif harm == "black-hole":
            proxy.black_hole()
        else:
            proxy.delay = 0.02 * 50**fault.dice  # Up to a second, each way.
    time.sleep(fault.seconds)
    for proxy in proxies:
        proxy.heal()
    return any(proxy.disturbances > count for proxy, count in zip(proxies, before, strict=True))


def _play(trick: Trick, fault: Fault, site: Installation) -> bool:
    _when_up(fault, site)
    front = site.agents[fault.target].front
    before, front.trick = front.played[trick], trick
    time.sleep(fault.seconds)
    front.trick = None
    return front.played[trick] > before


def _drop_answer(fault: Fault, site: Installation) -> bool:
    proxy = _when_up(fault, site).links["database"]
    statements = TRIGGER_COMMITS if fault.target in site.nodes else WEB_COMMITS
    before = proxy.answers_dropped
    # If no commit of the chosen kind comes, any will do.
    for statement in (statements[int(fault.dice * len(statements))], b""):
        proxy.drop_commit_answer(after=statement)
        if comes_true(lambda: proxy.answers_dropped > before, 1.5):
            return True
    proxy.drop_commit_answer(after=None)
    return False


def _fill_disk(fault: Fault, site: Installation) -> bool:
    node, began = site.nodes[fault.target], time.time()
    ballast = node.home / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1024 * 1024))
        except OSError as error:
            is_full = error.errno == errno.ENOSPC and os.statvfs(ballast).f_bavail == 0
    time.sleep(fault.seconds)
    ballast.unlink()
    node.note(Harm.DISK_FULL, began)
    return is_full


def _step_clock(fault: Fault, site: Installation) -> bool:
    """The clock stays wrong until its next step."""
    member = _when_up(fault, site)
    assert member.clock
    with suppress(psutil.Error, OSError):
        for process in member.processes()[:1]:
            before = _clock_error(process)
            member.clock.set(round(before) + CLOCK_OFFSETS[int(fault.dice * len(CLOCK_OFFSETS))])
            is_faked = "libfaketime" in Path(f"/proc/{process.pid}/maps").read_text()
            return is_faked and abs(_clock_error(process) - before) > 20
    return False


def _clock_error(process: psutil.Process) -> float:
    return float(subprocess.check_output(["date", "+%s"], env=process.environ())) - time.time()


_BY_VERB: dict[str, Callable[[Fault, Installation], bool]] = {
    "kill": _kill,
    "detach": _detach,
    "freeze": _freeze,
    "cut": _disturb_links,
    "delay": _disturb_links,
    "black-hole": _disturb_links,
    "drop": _drop_answer,
    "fill": _fill_disk,
    "step": _step_clock,
}
