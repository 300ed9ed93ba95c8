"""An agent beside a trigger, and a fleet of idle agents on one web node."""

import argparse
import os
import sys

from bench.agents import fleet, side_by_side
from bench.agents.web_node import WebNode
from bench.findings import Findings
from bench.installation import DATABASES, installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--parts", default="memory,speed,fleet", help="those to measure")
    parser.add_argument("--python", default=sys.executable, help="for the agent")
    parser.add_argument("--requests", type=int, default=40, help="one by one, for each node")
    parser.add_argument("--runs", type=int, default=1000, help="in a burst")
    parser.add_argument("--rounds", type=int, default=3, help="of bursts")
    parser.add_argument("--agents", type=int, default=1000, help="in the fleet")
    parser.add_argument("--window", type=float, default=50, help="seconds of the idle fleet")
    parser.add_argument("--outage", type=float, default=40, help="seconds without a web node")
    options = parser.parse_args()
    parts, table = options.parts.split(","), Findings("", "Measured")
    with installation(options.database) as cluster, WebNode(cluster) as web:
        cluster.monitor()
        if "memory" in parts:
            side_by_side.memory(table, web, options.python)
        if "speed" in parts:
            sizes = options.requests, options.runs, options.rounds
            side_by_side.speed(table, web, options.python, *sizes)
        if "fleet" in parts:
            fleet.measure(table, web, options.agents, options.window, options.outage)
    print(table)
    print(f"{os.cpu_count()} cores, on {options.database}.")
    sys.exit(not table.are_met)


if __name__ == "__main__":
    main()
