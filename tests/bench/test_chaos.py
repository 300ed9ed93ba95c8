"""The chaos run's plan and breaks, and a short run of it."""

import re
import shutil
import subprocess
import sys
from itertools import chain, islice

import pytest

from bench.chaos import breaks, plan, rules, sandbox, tasks


def first_faults(seed, count=130):
    return list(islice(chain.from_iterable(plan.episodes(seed)), count))


def test_a_plan_follows_from_its_seed():
    assert first_faults(1) == first_faults(1) != first_faults(2)


@pytest.mark.parametrize("seed", range(1, 11))
def test_a_plan_has_every_kind_alone_and_together_and_on_both_sides_of_the_lease(seed):
    faults = first_faults(seed)
    sizes = {len(episode) for episode in islice(plan.episodes(seed), 15)}

    assert {fault.kind for fault in faults} == set(plan.KINDS)
    assert min(sizes) == 1 < max(sizes)
    assert {f.seconds > plan.lease_of(f.target) for f in faults if f.seconds} == {True, False}


@pytest.mark.parametrize("guard", breaks.BREAKS)
def test_a_break_fits_the_source_and_is_an_error_where_it_does_not(tmp_path, guard):
    broken = breaks.BREAKS[guard]
    for patch in broken.patches:
        (tmp_path / patch.file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sandbox.ROOT / patch.file, tmp_path / patch.file)
    assert set(broken.aim.kinds) <= {plan.UPGRADE, *plan.KINDS}
    assert set(broken.aim.tasks) <= {*tasks.TASKS, *tasks.WORKFLOWS}
    assert set(broken.caught_by) <= set(rules.RULES)

    breaks.apply(broken, tmp_path)

    for patch in broken.patches:
        patched = (tmp_path / patch.file).read_text()
        assert patched != (sandbox.ROOT / patch.file).read_text()
        compile(patched, patch.file, "exec")
    (tmp_path / patch.file).write_text("")
    with pytest.raises(breaks.StalePatch):
        breaks.apply(broken, tmp_path)


@pytest.mark.mysql
@pytest.mark.timeout(480)
def test_a_short_run_hurts_the_cluster_and_finds_no_violation(request):
    flags = [f"--database={request.config.getoption('database')}", "--faults=12", "--seeds=1"]
    flags.append("--no-upgrade")  # A checkout may lack the history.

    run = subprocess.run(
        [sys.executable, "-m", "bench.chaos", *flags],
        cwd=sandbox.ROOT,
        capture_output=True,
        text=True,
    )

    assert run.returncode == 0, run.stdout + run.stderr
    faults, _, _, _, crashed, *_ = re.search(r"^all (.*)", run.stdout, re.MULTILINE)[1].split()
    assert faults == "12"
    assert crashed != "."
