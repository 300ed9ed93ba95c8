"""The soak's work, which all comes through the REST API."""

from collections import Counter
from itertools import cycle, islice
from typing import Any

import httpx

from tickwork.core.submitting.requests import MAX_BATCH

PROJECT = "/api/v1/projects/default"
RETENTION = {"run_age": "2m", "log_age": "1m", "audit_age": "2m"}

STEPS = [
    {"name": "first", "command": "true"},
    {"name": "second", "command": "echo done", "after": ["first"]},
]
FREE = {"command": "true", "concurrency": None}
# Each requested task, with its number of runs in every thousand.
MIX: dict[str, tuple[int, dict[str, Any]]] = {
    **{f"quiet-{number}": (90, FREE) for number in range(10)},
    "printing": (70, FREE | {"command": "printf 'line %s of the output\\n' 1 2 3 4 5 6 7 8 9"}),
    "serial": (15, {"command": "true"}),
    "failing": (8, FREE | {"command": "echo no luck >&2; exit 3"}),
    "failing-twice": (2, FREE | {"command": "exit 3", "retries": 1, "retry_delay": 1}),
    "workflow": (4, {"steps": STEPS, "concurrency": None}),
    "one-off": (1, {}),
}
SCHEDULED = {
    **{f"every-{n}s": {"command": "echo tick", "every": n} for n in (1, 2, 3, 5, 10)},
    # It fails in every other minute, so that alerts open and close.
    "flapping": {"command": "exit $(($(date +%s) / 60 % 2))", "every": 20},
}
PAGES = ("/", "/runs", "/tasks", "/nodes", "/metrics")


class Load:
    def __init__(self, http: httpx.Client, webhook: str) -> None:
        self.accepted: Counter[str] = Counter()
        self._http = http
        places = [(n / runs, name) for name, (runs, _) in MIX.items() for n in range(runs)]
        self._names = cycle(name for _, name in sorted(places))
        self._pages = cycle(PAGES)
        self._put("", {"retention": RETENTION})
        self._put("/channels/soak", {"url": webhook})
        for name, task in ({name: task for name, (_, task) in MIX.items()} | SCHEDULED).items():
            if task:
                self._put(f"/tasks/{name}", task)

    def _put(self, path: str, body: dict[str, Any]) -> None:
        if (answer := self._http.put(PROJECT + path, json=body)).is_error:
            raise RuntimeError(f"PUT {PROJECT}{path} was refused: {answer.text}")

    def submit(self, count: int) -> None:
        names = list(islice(self._names, min(count, MAX_BATCH)))
        # A new command each time, as each one-off run then leaves a definition to expire.
        one_off = {"command": f"true {self.accepted.total()}"}
        runs = [one_off if name == "one-off" else {"task": name} for name in names]
        self._http.post(f"{PROJECT}/runs/batch", json={"runs": runs}).raise_for_status()
        self.accepted.update(names)

    def look_at_a_page(self) -> None:
        self._http.get(next(self._pages)).raise_for_status()
