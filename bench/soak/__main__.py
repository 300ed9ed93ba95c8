"""A long, steady load with retention on, under which nothing may keep growing."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.installation import installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--runs", type=int, default=500_000)
    parser.add_argument("--overtime", type=float, default=1, help="minutes to catch up in")
    parser.add_argument("--lease", help="in seconds; a long one if other work may starve the roles")
    parser.add_argument("--samples", type=Path, help="where to write them, as JSON lines")
    options = parser.parse_args()
    path = options.samples or Path(tempfile.mkdtemp(prefix="tickwork-soak-"), "samples.jsonl")
    print(f"Samples go to {path}", file=sys.stderr)
    with path.open("w", buffering=1) as samples, installation(options.database) as cluster:
        from bench.soak.trial import Terms, run

        if options.lease:
            cluster.settings |= dict.fromkeys(
                ["TICKWORK_LEASE", "TICKWORK_MAX_SILENCE"], options.lease
            )
        terms = Terms(options.minutes * 60, options.runs, options.overtime * 60)
        is_met = run(cluster, terms, samples)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
