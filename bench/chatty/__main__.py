"""Many chatty tasks with browsers tailing them, beside a tenth as many."""

import argparse
import sys

from bench.installation import DATABASES, installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--browsers", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=60, help="and half as long with a tenth")
    parser.add_argument("--flood", type=int, default=200, help="MB printed at full speed")
    options = parser.parse_args()
    with installation(options.database) as cluster:
        from bench.chatty.trial import Size, run

        is_met = run(cluster, Size(options.tasks, options.browsers, options.seconds), options.flood)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
