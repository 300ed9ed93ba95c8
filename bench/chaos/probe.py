"""The program that every task of the load runs. It notes in a diary whenever it executes.

It imports next to nothing, as it starts several times a second.
"""
# ruff: noqa: PTH110, PTH118, PTH123

import _signal  # `signal` would double the cost of a start.
import os
import sys
import time
import zlib

TICK = 0.05
LAST_TICKS = 4  # Of a straggler, after its parent has exited.
MOST_LINES_A_TICK = 41
IDENTITY = ("NODE", "FENCE", "DUE_AT")
SCRIPT = "script.py"  # Its own name, where it is an uploaded script.
FILE = "data"  # The name of its artifact, and of a file in its bundle.


def line(run: int, attempt: int, number: int) -> str:
    return f"run {run} attempt {attempt} line {number} {'é' * (number % 40)}\n"


def _next_byte(pipe: int) -> bytes:
    try:
        return os.read(pipe, 1)
    except BlockingIOError:
        return b""


def checksum(data: bytes) -> str:
    return f"{len(data)}-{zlib.crc32(data)}"


def items(run: int, attempt: int) -> list[str]:
    return [f"{run}-{attempt}-{letter}" for letter in "abcde"]


def _read(*path: str) -> bytes:
    with open(os.path.join(*path), "rb") as file:
        return file.read()


def _given() -> dict[str, str]:
    env, facts = os.environ, {}
    if "TICKWORK_BUNDLE" in env:
        facts["bundle"] = checksum(_read(FILE))
    if __file__.endswith(SCRIPT):
        facts["script"] = checksum(_read(__file__))
    folders = [path for path, _, names in os.walk(env.get("TICKWORK_INPUTS", "")) if FILE in names]
    facts["inputs"] = ",".join(sorted(checksum(_read(path, FILE)) for path in folders))
    # A delivery's body and a file that has come each hold the event's name.
    if path := env.get("TICKWORK_EVENT_BODY") or env.get("TICKWORK_EVENT_FILE"):
        facts["event"] = _read(path).decode()
    elif "TICKWORK_EVENT" in env:
        facts["event"] = env["TICKWORK_EVENT_RUN_ID"]
    if "TICKWORK_ITEM" in env:
        facts["item"] = env["TICKWORK_ITEM"]
    return facts


def _leave_artifact(data: bytes) -> dict[str, str]:
    with open(os.path.join(os.environ["TICKWORK_ARTIFACTS"], FILE), "wb") as file:
        file.write(data)
    return {"made": checksum(data)}


def _publish(run: int, attempt: int) -> dict[str, str]:
    mode = ("quick", "full")[os.urandom(1)[0] % 2]
    with open(os.environ["TICKWORK_OUTPUT"], "a") as file:
        print(f"mode={mode}", "items<<END", *items(run, attempt), "END", sep="\n", file=file)
    return {"mode": mode}


def main(
    folder: str,
    seconds: float,
    lines_a_second: int,
    failures: int,
    has_straggler: int,
    artifact: int,
    publishes: int,
) -> None:
    run, attempt = int(os.environ["TICKWORK_RUN_ID"]), int(os.environ["TICKWORK_ATTEMPT"])
    diary = os.open(f"{folder}/diary", os.O_WRONLY | os.O_APPEND)

    def note(*words: object) -> None:
        os.write(diary, " ".join(map(str, (run, attempt, time.time(), *words, "\n"))).encode())

    task = "/".join(filter(None, map(os.environ.get, ("TICKWORK_TASK", "TICKWORK_STEP"))))
    facts = _given() | (_leave_artifact(os.urandom(artifact)) if artifact else {})
    facts |= _publish(run, attempt) if publishes else {}
    identity = (os.environ[f"TICKWORK_{name}"] for name in IDENTITY)
    note("start", task, *identity, *map("=".join, facts.items()))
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
    ticks = printed = 0
    sign_to_end = f"{folder}/{os.environ.get('UNTIL', 'wind-down')}"
    while ticks * TICK < seconds:
        if numbers := range(printed, printed := 1 + int(ticks * TICK * lines_a_second)):
            sys.stdout.buffer.write("".join(line(run, attempt, n) for n in numbers).encode())
            sys.stdout.buffer.flush()
        note("printed", printed)
        if seconds != float("inf") and os.path.exists(sign_to_end):
            break
        time.sleep(TICK)
        ticks += 1
    note("leave" if has_straggler else "exit", code)
    os.write(tell_done, b"." * LAST_TICKS + b"!")
    os._exit(code)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), *map(int, sys.argv[3:]))
