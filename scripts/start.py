#!/usr/bin/env python3
"""Install Tickwork into .venv and run `tickwork up`, with any flags given here."""

import os
import sys

from bootstrap import prepare_environment, require_supported_python

if __name__ == "__main__":
    require_supported_python()
    programs = prepare_environment(".venv", ["--constraint", "requirements.txt", "--editable", "."])
    tickwork = str(programs / "tickwork")
    os.execv(tickwork, [tickwork, "up", *sys.argv[1:]])
