"""The rolling upgrade from release 1.0.0, by the steps of the operations manual."""

import signal
import time
from collections.abc import Callable

from bench.chaos import plan
from bench.chaos.evidence import Blow, Evidence, Upgrade
from bench.chaos.installation import Installation
from bench.chaos.load import Load
from bench.chaos.members import comes_true
from bench.chaos.tasks import SPANNING

MIXTURE_SECONDS = 1.5  # Of load on each mixture of releases.
STEP_SECONDS = 120.0
# An upgraded trigger takes no work until its earlier runs have ended, unless they end with it.
ORDER = (plan.PID_ONE, plan.PATIENT, plan.WITHOUT_CGROUPS, *plan.MONITORS, *plan.WEBS)


def roll(site: Installation, load: Load, evidence: Evidence) -> None:
    """All of it counts as one fault."""
    spanning = load.request(SPANNING)
    assert spanning, evidence.mishaps
    _await(lambda: f"\n{spanning} 1 " in load.diary.read_text(), "the spanning run")
    time.sleep(MIXTURE_SECONDS)
    began = time.time()
    site.command("migrate")
    for name in ORDER:
        time.sleep(MIXTURE_SECONDS)
        member = site.members[name]
        member.upgrade(signal.SIGUSR1 if name in plan.TRIGGERS else signal.SIGTERM)
        _await(lambda member=member: member.is_up, name)
    evidence.upgrade = Upgrade(began, time.time(), spanning)
    evidence.blows.append(Blow(plan.UPGRADE, "all", began, time.time(), True, False))
    time.sleep(MIXTURE_SECONDS)
    load.end_spanning_run()


def _await(condition: Callable[[], object], what: str) -> None:
    if not comes_true(condition, STEP_SECONDS, interval=0.1):
        raise RuntimeError(f"The upgrade waited in vain for {what}")
