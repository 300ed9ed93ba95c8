"""The program that every task of the load runs. It notes in a diary whenever it executes.

It imports next to nothing, as it starts several times a second.
"""
# ruff: noqa: PTH110

import _signal  # `signal` would double the cost of a start.
import os
import sys
import time

TICK = 0.05
MOST_LINES_A_TICK = 40
IDENTITY = ("NODE", "FENCE", "DUE_AT")


def line(run: int, attempt: int, number: int) -> str:
    return f"run {run} attempt {attempt} line {number} {'é' * (number % 40)}\n"


def main(folder: str, seconds: float, lines_a_tick: int, failures: int, stragglers: int) -> None:
    run, attempt = int(os.environ["TICKWORK_RUN_ID"]), int(os.environ["TICKWORK_ATTEMPT"])
    diary = os.open(f"{folder}/diary", os.O_WRONLY | os.O_APPEND)

    def note(*words: object) -> None:
        os.write(diary, " ".join(map(str, (run, attempt, time.time(), *words, "\n"))).encode())

    task = "/".join(filter(None, map(os.environ.get, ("TICKWORK_TASK", "TICKWORK_STEP"))))
    note("start", task, *(os.environ[f"TICKWORK_{name}"] for name in IDENTITY))
    for _ in range(stragglers):
        if os.fork() == 0:
            # Out of its parent's session and deaf to SIGTERM, it ends only if it is hunted down.
            os.setsid()
            _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
            while True:
                note("tick")
                time.sleep(TICK)
    ticks = 0
    while ticks * TICK < seconds:
        numbers = range(ticks * lines_a_tick, (ticks + 1) * lines_a_tick)
        sys.stdout.buffer.write("".join(line(run, attempt, n) for n in numbers).encode())
        sys.stdout.buffer.flush()
        note("printed", numbers.stop)
        if seconds != float("inf") and os.path.exists(f"{folder}/wind-down"):
            break
        time.sleep(TICK)
        ticks += 1
    code = 3 if attempt <= failures else 0
    note("exit", code)
    os._exit(code)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), *map(int, sys.argv[3:]))
