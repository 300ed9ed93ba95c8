"""Whether lateness and claim time stay the same with ten times the schedules."""

import argparse

from bench.installation import installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=("mariadb", "mysql"), default="mariadb")
    parser.add_argument("--schedules", type=int, default=10_000, help="the smaller number")
    parser.add_argument("--seconds", type=int, default=20, help="of probing, at each size")
    options = parser.parse_args()
    if options.schedules < 1 or options.seconds < 3:
        parser.error("Use at least one schedule and three seconds.")
    with installation(options.database) as cluster:
        from bench.growth import punctuality, work_ahead

        add = work_ahead.add_schedules
        punctuality.compare(cluster, add, options.schedules, options.seconds, "schedules")


if __name__ == "__main__":
    main()
