"""The first code of `agent.pyz`. Every Python must be able to read it, even 2.7."""

import sys

if sys.version_info[:2] < (3, 9):  # noqa: UP036
    found = sys.version.split()[0]
    sys.exit("Error: The agent needs Python 3.9 or later, and this is " + found + ".")
if not sys.platform.startswith("linux"):
    sys.exit("Error: The agent runs only on Linux.")

from trigger.agent.launcher import main

main()
