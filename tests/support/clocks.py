"""A false wall clock for the processes that are given it. The machine's own is never set."""

import subprocess
from pathlib import Path

# libfaketime 0.9.10 shifts the deadline of a sleep on the monotonic clock too, which makes
# Python's time.sleep fail. This is loaded before it, and hands that call to the kernel.
TRUE_SLEEP = b"""
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
int clock_nanosleep(int clock, int flags, const void *until, void *left) {
    return syscall(SYS_clock_nanosleep, clock, flags, until, left) ? errno : 0;
}
"""


class FalseClock:
    def __init__(self, file, offset=0):
        self._file = Path(file)
        self.set(offset)
        library = subprocess.check_output(["faketime", "-m", "now", "printenv", "LD_PRELOAD"])
        true_sleep = self._file.with_suffix(".so")
        build = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", true_sleep]
        subprocess.run(build, input=TRUE_SLEEP, check=True)
        self.env = {
            "LD_PRELOAD": f"{true_sleep} {library.decode().strip()}",
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_CACHE_DURATION": "1",
            # Its lock is shared between processes, and one that is killed may be holding it.
            "FAKETIME_DISABLE_SHM": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            # With it, threads that share Python's lock take five times the CPU.
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }

    def set(self, offset):
        """Step the clock to so many seconds from the true time; it takes up to a second."""
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset:+d}\n")
        draft.replace(self._file)
