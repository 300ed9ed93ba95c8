"""Whether lateness and claim time stay the same with ten times the queued runs."""

import argparse
from functools import partial

from bench.installation import installation

SHAPES = ("ready", "parked", "delayed", "no-node", "no-user", "lock", "quota", "projects")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--runs", type=int, default=100_000, help="the smaller backlog")
    parser.add_argument("--shape", choices=SHAPES, action="append", help="default: all together")
    parser.add_argument("--seconds", type=int, default=20, help="of probing, at each size")
    options = parser.parse_args()
    if options.runs < 1 or options.seconds < 3:
        parser.error("Use at least one run and three seconds.")
    with installation(options.database) as cluster:
        from bench.growth import punctuality, work_ahead

        add = partial(work_ahead.add_backlog, shapes=list(dict.fromkeys(options.shape or SHAPES)))
        punctuality.compare(cluster, add, options.runs, options.seconds, "queued runs")


if __name__ == "__main__":
    main()
