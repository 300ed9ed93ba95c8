"""Defining the tasks, and asking for their runs. All that is asked is noted as evidence."""

import math
import random
import secrets
import shlex
import shutil
import threading
import time
from collections import deque
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.chaos import plan, probe, uploads
from bench.chaos.api import Api
from bench.chaos.evidence import Decision, Evidence, StartEvent, Version
from bench.chaos.tasks import (
    BUNDLE,
    DEFAULTS,
    EDGE,
    HOOK_SECRET,
    LOCKS,
    OPS,
    PROJECTS,
    QUOTAS,
    SHOP,
    TASKS,
    TEAM,
    UPGRADED,
    WORKFLOWS,
    Probe,
)
from bench.chaos.uploads import Upload

PYTHON = ("python3", "-IS")
HAS_ENDED = IS_FULL = [409]
TIMEOUT = 45  # Seconds that a full queue may go on refusing, once the schedules are paused.


class Load:
    def __init__(self, api: Api, folder: Path, evidence: Evidence) -> None:
        self.api = api
        self.evidence = evidence
        self.winding_down = threading.Event()
        self.resumed: list[int] = []
        self.deliveries: list[str] = []
        # For users to see to, as a fault must not wait for an answer.
        self.unanswered_uploads: deque[Upload] = deque()
        self.wanted_runs: deque[str] = deque()
        self._secret = secrets.token_hex(16)
        self._give_up_at = math.inf
        self._folder = folder
        self._program = Path(shutil.copy(probe.__file__, folder))
        self._program.chmod(0o644)
        (folder / "inbox").mkdir()
        self.diary = folder / "diary"
        self.diary.touch()
        self.diary.chmod(0o666)  # Under root, tasks run as nobody.

    def join_token(self) -> str:
        terms = {"groups": ["default", EDGE], "uses": len(plan.AGENTS)}
        call = self.api.call("POST", "/join-tokens", json=terms)
        assert call, self.evidence.mishaps
        return str(call.answer["token"])

    def define_projects(self) -> None:
        self.api.call("PUT", f"/projects/{TEAM}", json={"weight": 2, "quotas": QUOTAS})
        for (project, name), capacity in LOCKS.items():
            self.api.call("PUT", f"/projects/{project}/locks/{name}", json={"capacity": capacity})
        self.evidence.quotas, self.evidence.locks = {TEAM: QUOTAS}, LOCKS
        self.evidence.projects = {
            name: project
            for name in (*TASKS, *WORKFLOWS)
            if (project := name.partition("-")[0]) in PROJECTS
        }
        self.upload(self.new_upload("script"))

    def define_new_projects(self) -> None:
        for project in ("default", SHOP, OPS):
            self.api.call("PUT", f"/projects/{project}", json={"groups": ["default", EDGE]})
        secret = {"value": self._secret}
        self.api.call("PUT", f"/projects/{SHOP}/secrets/{HOOK_SECRET}", json=secret)
        self.upload(self.new_upload("bundle"))

    def _path(self, task: str) -> str:
        return f"/projects/{self.evidence.project_of(task)}/tasks/{task}"

    def define_tasks(self, names: Collection[str]) -> None:
        for name, (arguments, fields) in TASKS.items():
            if name in names:
                self._define(name, {**DEFAULTS, **fields, **self._job(arguments, fields)})
        for name, (graph, fields) in WORKFLOWS.items():
            if name not in names:
                continue
            steps = []
            for step_name, (what, options) in graph.items():
                job = {"retry_delay": 0, **self._job(what, fields)} if what else {}
                steps.append({"name": step_name, "after": [], **job, **options})
            inherited = {"bundle": BUNDLE} if "bundle" in fields else {}
            for step in steps:
                rules = {"concurrency": None, "retries": 0, **inherited, **step}
                self.evidence.tasks[f"{name}/{step['name']}"] = rules
            self._define(name, {**DEFAULTS, **fields, "steps": steps})

    def _job(self, probe: Probe, fields: dict[str, Any]) -> dict[str, Any]:
        arguments = list(map(str, [self._folder, *probe]))
        if "script" in fields:
            return {"interpreter": shlex.join(PYTHON), "args": arguments}
        file = self._program.name if "bundle" in fields else str(self._program)
        return {"command": shlex.join(["exec", *PYTHON, file, *arguments])}

    def _define(self, name: str, task: dict[str, Any]) -> None:
        if "every" in task:
            task["start_at"] = datetime.fromtimestamp(math.ceil(time.time()), UTC).isoformat()
        if "on" in task:
            task["on"] = [
                {**entry, "file": str(self._folder / entry["file"])} if "file" in entry else entry
                for entry in task["on"]
            ]
        self.evidence.tasks[name] = task
        self.api.call("PUT", self._path(name), json=task)
        self.evidence.defined_at[name] = time.time()

    def edit(self, name: str, **fields: Any) -> None:
        """The rules go by the first definition, so this may only be stricter."""
        self.api.call("PUT", self._path(name), json=self.evidence.tasks[name] | fields)

    def new_upload(self, kind: str, size: int = 20_000) -> Upload:
        upload = uploads.new(kind, size)
        self.evidence.uploaded.add(upload.checksum)
        return upload

    def upload(self, upload: Upload) -> None:
        if call := self.api.call("PUT", upload.path, content=upload.body):
            self.evidence.acknowledged.add(upload.as_version(call.answer["version"]))

    def try_upload(self, upload: Upload, web: str) -> bool:
        response = self.api.send(web, "PUT", upload.path, content=upload.body)
        if response is not None and response.is_success:
            self.evidence.acknowledged.add(upload.as_version(response.json()["version"]))
        elif response is not None:
            self.evidence.mishaps.append(f"{web} refused an upload: {response.text[:200]}")
        return response is not None

    def download_versions(self) -> None:
        for kind, path in uploads.PATHS.items():
            latest = self.api.call("GET", f"{path}/versions", params={"limit": 1})
            for number in range(latest.answer["items"][0]["version"] if latest else 0, 0, -1):
                response = self.api.send(plan.WEBS[0], "GET", f"{path}/versions/{number}")
                is_whole = response is not None and response.is_success
                checksum = uploads.checksum_of(kind, response.content) if is_whole else ""
                self.evidence.downloaded.add(Version(kind, number, checksum))

    def deliver(self, name: str) -> None:
        answers = self.evidence.sent.setdefault(StartEvent("shop-webhook", name), set())
        headers = {"Authorization": f"Bearer {self._secret}", "Idempotency-Key": name}
        request: dict[str, Any] = {"root": "/hooks", "headers": headers, "content": name}
        if call := self.api.call("POST", f"/{SHOP}/shop-webhook", **request):
            answers.add(call.answer["run"])

    def bring_file(self, name: str) -> None:
        """Every node sees the folder."""
        (draft := self._folder / "inbox" / ".draft").write_text(name)
        self.evidence.sent[StartEvent("ops-file", name)] = set()
        draft.rename(draft.with_name(f"file {name}"))

    def request(self, task: str) -> int | None:
        key = {"Idempotency-Key": secrets.token_hex(8)}
        also = IS_FULL if self.evidence.project_of(task) in self.evidence.quotas else []
        while not (
            call := self.api.call("POST", f"{self._path(task)}/runs", headers=key, also=also)
        ):
            if not also or time.monotonic() > self._give_up_at:
                self.evidence.mishaps.append(f"A request for {task} was never granted")
                return None
            # To give up would be unsound: a frozen web node may yet carry out an earlier try.
            time.sleep(0.3)
        self.evidence.requested[call.answer["id"]] = task
        return int(call.answer["id"])

    def steer(self, run: int, action: str) -> None:
        if action != "pause":
            self.evidence.unpaused_at.setdefault(run, time.time())
        call = self.api.call("POST", f"/runs/{run}/{action}", also=HAS_ENDED)
        if call and action == "stop":
            self.evidence.stops[run] = call

    def decide(self, run: int, action: str) -> None:
        path, sent_at = f"/runs/{run}/{action}", time.time()
        call = self.api.call("POST", path, also=HAS_ENDED)
        decision = Decision(action, sent_at, bool(call), path in self.api.in_doubt)
        self.evidence.decisions.setdefault(run, []).append(decision)

    def dawdle(self, chance: random.Random) -> None:
        self.winding_down.wait(chance.uniform(0.1, 2.5))

    def end_spanning_run(self) -> None:
        (self._folder / UPGRADED).touch()

    def wind_down(self) -> None:
        """Pause the schedules, and have the tasks that would end by themselves end now."""
        self.winding_down.set()
        (self._folder / "wind-down").touch()
        for name, task in self.evidence.tasks.items():
            if "every" in task and (call := self.api.call("POST", f"{self._path(name)}/pause")):
                self.evidence.schedules_paused[name] = call
        self._give_up_at = time.monotonic() + TIMEOUT

    def undo_late_pauses(self) -> None:
        """A pause that was sent twice may have been carried out again after its resume."""
        for run in self.resumed:
            if f"/runs/{run}/pause" in self.api.in_doubt:
                self.steer(run, "resume")
