"""The program that every task of the load runs. It notes in a diary whenever it executes.

It imports next to nothing, as it starts several times a second.
"""
# ruff: noqa: PTH110

import _signal  # `signal` would double the cost of a start.
import os
import sys
import time

TICK = 0.05
LAST_TICKS = 4  # Of a straggler, after its parent has exited.
MOST_LINES_A_TICK = 40
IDENTITY = ("NODE", "FENCE", "DUE_AT")


def line(run: int, attempt: int, number: int) -> str:
    return f"run {run} attempt {attempt} line {number} {'é' * (number % 40)}\n"


def _next_byte(pipe: int) -> bytes:
    try:
        return os.read(pipe, 1)
    except BlockingIOError:
        return b""


def main(folder: str, seconds: float, lines_a_tick: int, failures: int, has_straggler: int) -> None:
    run, attempt = int(os.environ["TICKWORK_RUN_ID"]), int(os.environ["TICKWORK_ATTEMPT"])
    diary = os.open(f"{folder}/diary", os.O_WRONLY | os.O_APPEND)

    def note(*words: object) -> None:
        os.write(diary, " ".join(map(str, (run, attempt, time.time(), *words, "\n"))).encode())

    task = "/".join(filter(None, map(os.environ.get, ("TICKWORK_TASK", "TICKWORK_STEP"))))
    note("start", task, *(os.environ[f"TICKWORK_{name}"] for name in IDENTITY))
    code = 3 if attempt <= failures else 0
    parent_is_done, tell_done = os.pipe2(os.O_NONBLOCK)
    if has_straggler and os.fork() == 0:
        # Out of its parent's session and ignoring SIGTERM, it must be found and killed, unless the
        # parent exits by itself. Then it works on a little, and its attempt must wait for that.
        os.setsid()
        _signal.signal(_signal.SIGTERM, _signal.SIG_IGN)
        while _next_byte(parent_is_done) != b"!":
            note("tick")
            time.sleep(TICK)
        note("exit", code)
        os._exit(0)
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
    note("leave" if has_straggler else "exit", code)
    os.write(tell_done, b"." * LAST_TICKS + b"!")
    os._exit(code)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), *map(int, sys.argv[3:]))
