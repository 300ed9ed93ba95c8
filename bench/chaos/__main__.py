"""python -m bench.chaos --database mariadb --seeds 1-10 --faults 50"""

import argparse
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.chaos import breaks, plan, rules, sandbox
from bench.chaos.report import Tally
from tests.support.s3 import S3Server

FAULTS = 50
SHOWN_OF_A_RULE = 5


def _seeds(text: str) -> range:
    match = re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", text)
    if not (match and (seeds := range(int(match[1]), int(match[2] or match[1]) + 1))):
        raise argparse.ArgumentTypeError("give a seed or a range of them, such as 7 or 1-10")
    return seeds


def _count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]*", text):
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos", description="The chaos run.")
    parser.add_argument("--database", choices=["mariadb", "mysql"], default="mariadb")
    parser.add_argument("--seeds", type=_seeds, default="1-10", help="such as 7 or 1-10")
    parser.add_argument("--faults", type=_count, help=f"for each seed; {FAULTS}, or a break's own")
    parser.add_argument("--no-upgrade", action="store_true", help="do not start on release 1.0.0")
    parser.add_argument(
        "--break",
        dest="guard",
        choices=breaks.BREAKS,
        help="remove this guard from a copy of the source, and succeed only if that is caught",
    )
    parser.add_argument("--keep", action="store_true", help="keep the logs of clean seeds too")
    return parser.parse_args()


def _run_seeds(options: argparse.Namespace, folder: Path) -> bool:
    """Return whether the outcome is the one hoped for."""
    source, broken = folder / "source", breaks.BREAKS.get(options.guard)
    sandbox.copy_source(source)
    if broken:
        breaks.apply(broken, source)
        print(f"Broken on purpose: {broken.what}.")
    aim = broken.aim if broken else None
    faults = options.faults or (aim.faults if aim else FAULTS)
    upgrades = plan.UPGRADE in aim.kinds if aim else not options.no_upgrade
    if release := source / "release" if upgrades else None:
        sandbox.copy_release(release)
    setups = [sandbox.Setup(options.database, seed, faults, release, aim) for seed in options.seeds]
    if any(setup.has_bucket for setup in setups):
        S3Server(source / "bucket").start().kill()  # It is fetched, which a sandbox cannot do.
    tally, violated = Tally(), Counter[str]()
    for setup in setups:
        began, logs = time.monotonic(), folder / f"seed-{setup.seed}"
        evidence = sandbox.run_trial(source, logs, setup)
        verdict = rules.judge(evidence)
        tally.add(evidence, verdict)
        violated.update(rule for rule, _ in verdict.violations)
        _print_seed(setup.seed, verdict, time.monotonic() - began)
        is_caught = broken and violated.keys() & broken.caught_by
        if options.keep or (verdict.violations and not is_caught):
            print(f"  Logs and evidence: {logs}", flush=True)
        else:
            shutil.rmtree(logs)
        if is_caught:
            break
    print("", *tally.lines(), sep="\n")
    print(f"Violations on {options.database}: {violated.total()} {dict(violated) or ''}".strip())
    if not broken:
        return not violated
    caught_by = [rule for rule in broken.caught_by if violated[rule]]
    print(f"The break was caught by: {', '.join(caught_by)}." if caught_by else "NOT CAUGHT.")
    return bool(caught_by)


def _print_seed(seed: int, verdict: rules.Verdict, seconds: float) -> None:
    print(f"Seed {seed}: {len(verdict.violations)} violations, in {seconds:.0f} s", flush=True)
    for rule in rules.RULES:
        for text in [text for name, text in verdict.violations if name == rule][:SHOWN_OF_A_RULE]:
            print(f"  {rule}: {text}", flush=True)


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="tickwork-chaos-"))
    folder.chmod(0o711)  # Under root, tasks run as nobody.
    try:
        return 0 if _run_seeds(options, folder) else 1
    except (breaks.StalePatch, sandbox.TrialFailed) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        shutil.rmtree(folder / "source", ignore_errors=True)
        if not any(folder.iterdir()):
            folder.rmdir()


if __name__ == "__main__":
    sys.exit(main())
