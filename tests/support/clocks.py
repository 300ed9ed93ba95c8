"""A false wall clock for the processes that are given it. The machine's own is never set."""

import subprocess
from pathlib import Path


class FalseClock:
    def __init__(self, file, offset=0):
        self._file = Path(file)
        self.set(offset)
        library = subprocess.check_output(["faketime", "-m", "now", "printenv", "LD_PRELOAD"])
        self.env = {
            "LD_PRELOAD": library.decode().strip(),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def set(self, offset):
        """Step the clock to so many seconds from the true time; it takes up to a second."""
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset:+d}\n")
        draft.replace(self._file)
