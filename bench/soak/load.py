"""The soak's work, which comes through the REST API, a webhook and a folder."""

import io
import secrets
import zipfile
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import httpx

from tickwork.core.submitting.requests import MAX_BATCH

PROJECT = "/api/v1/projects/default"
# A run that is among its task's latest when it expires stays until the hourly review.
RETENTION = {"run_age": "2m", "log_age": "1m", "audit_age": "2m", "latest_runs": 1}

STEPS = [
    {"name": "first", "command": "true"},
    {"name": "second", "command": "echo done", "after": ["first"]},
]
RELAY = [
    {"name": "make", "command": 'echo $TICKWORK_RUN_ID > "$TICKWORK_ARTIFACTS/id"'},
    {"name": "use", "command": 'cat "$TICKWORK_INPUTS/make/id"', "after": ["make"]},
]
FAN_OUT = [
    {"name": "list", "command": 'printf "items<<END\\n$$\\nb\\nc\\nEND\\n" >> "$TICKWORK_OUTPUT"'},
    {
        "name": "each",
        "command": "true",
        "after": ["list"],
        "for_each": "list.items",
        "max_parallel": 2,
    },
]
FREE = {"command": "true", "concurrency": None}
# Each requested task, with its number of runs in every thousand.
MIX: dict[str, tuple[int, dict[str, Any]]] = {
    **{f"quiet-{number}": (82, FREE) for number in range(10)},
    "printing": (69, FREE | {"command": "printf 'line %s of the output\\n' 1 2 3 4 5 6 7 8 9"}),
    "serial": (15, {"command": "true"}),
    "failing": (8, FREE | {"command": "echo no luck >&2; exit 3"}),
    "failing-twice": (2, FREE | {"command": "exit 3", "retries": 1, "retry_delay": 1}),
    "workflow": (4, {"steps": STEPS, "concurrency": None}),
    "bundled": (10, FREE | {"command": "cat data", "bundle": "soak"}),
    "relay": (8, {"steps": RELAY, "concurrency": None}),
    "fan-out": (5, {"steps": FAN_OUT, "concurrency": None}),
    "heard": (8, FREE),
    "one-off": (50, {}),
}
SCHEDULED = {
    **{f"every-{n}s": {"command": "echo tick", "every": n} for n in (1, 2, 3, 5, 10)},
    # It fills a file of the journal in a few minutes, however few runs are asked for.
    "verbose": {"command": "seq 40000", "every": 1},
    # It fails in every other minute, so that alerts open and close.
    "flapping": {"command": "exit $(($(date +%s) / 60 % 2))", "every": 20},
}
PAGES = ("/", "/runs", "/tasks", "/nodes", "/metrics")


class Load:
    def __init__(self, http: httpx.Client, webhook: str, inbox: Path) -> None:
        self.accepted: Counter[str] = Counter()
        self._http, self._inbox, self._secret = http, inbox, secrets.token_hex(16)
        self._events = 0
        places = [(n / runs, name) for name, (runs, _) in MIX.items() for n in range(runs)]
        self._names = cycle(name for _, name in sorted(places))
        self._pages = cycle(PAGES)
        self._put("", {"retention": RETENTION})
        self._put("/channels/soak", {"url": webhook})
        self._put("/secrets/HOOK", {"value": self._secret})
        self.change_the_bundle()
        for name, task in ({name: task for name, (_, task) in MIX.items()} | SCHEDULED).items():
            if task:
                self._put(f"/tasks/{name}", task)
        events = [{"task": "heard"}, {"webhook": {"secret": "HOOK"}}]
        self._put("/tasks/listening", FREE | {"on": events})
        files = [{"file": f"{inbox}/*.txt", "settle": 1}]
        self._put("/tasks/watching", FREE | {"on": files, "command": 'rm "$TICKWORK_EVENT_FILE"'})

    @property
    def runs_caused(self) -> int:
        """By requests and by events."""
        return self.accepted.total() + self.accepted["heard"] + self._events

    @property
    def has_files_waiting(self) -> bool:
        return any(self._inbox.glob("*.txt"))

    def _put(self, path: str, body: dict[str, Any] | None = None, **more: Any) -> None:
        if (answer := self._http.put(PROJECT + path, json=body, **more)).is_error:
            raise RuntimeError(f"PUT {PROJECT}{path} was refused: {answer.text}")

    def change_the_bundle(self) -> None:
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.writestr("data", secrets.token_hex(16))
        self._put("/bundles/soak", content=data.getvalue())

    def cause_events(self) -> None:
        name = f"{self._events}.txt"
        (self._inbox / name).write_text(name)
        self._events += 1
        headers = {"Authorization": f"Bearer {self._secret}", "Idempotency-Key": name}
        self._http.post(
            "/hooks/default/listening", headers=headers, content=name
        ).raise_for_status()
        self._events += 1

    def submit(self, count: int) -> None:
        names = list(islice(self._names, min(count, MAX_BATCH)))
        # A new command each time, as each one-off run then leaves a definition to expire.
        one_off = {"command": f"true {self.accepted.total()}"}
        runs = [one_off if name == "one-off" else {"task": name} for name in names]
        self._http.post(f"{PROJECT}/runs/batch", json={"runs": runs}).raise_for_status()
        self.accepted.update(names)

    def look_at_a_page(self) -> None:
        self._http.get(next(self._pages)).raise_for_status()
