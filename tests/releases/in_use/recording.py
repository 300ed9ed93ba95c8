"""Use a release until its machine goes down, and keep what it leaves. See releasing.md.

python -m tests.releases.in_use.recording PYTHON sqlite|mariadb|mysql
"""

import gzip
import json
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from tests.releases.in_use import dumps, work
from tests.releases.in_use.roles import NODE, PATIENCE, Installation
from tests.support.servers import HOST, DatabaseServer, free_port, no_sync
from tests.support.waiting import wait_until

FOLDER = Path(__file__).parent
P, SHOP = "/projects/default", "/projects/shop"
LISTS = "tasks runs scripts secrets calendars locks members tokens channels alerts audit"


def main(python, kind):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o711)  # Under root, tasks run as other users, and look for the gate here.
        url = ""
        if kind != "sqlite":
            server = stack.enter_context(DatabaseServer(kind, folder / kind, no_sync(kind)))
            url = server.create_database("recorded")
        settings = {"TICKWORK_ALERT_NETWORKS": f"{HOST}/32", "TICKWORK_LEASE": "60"}
        site = stack.enter_context(Installation(python, folder, url, **settings))
        version = site.run("--version").split()[-1]
        (draft := folder / "draft").mkdir()
        record(site, version, draft)
        (draft / "database.gz").write_bytes(gzip.compress(dumps.dump(site.home, url)))
        shutil.rmtree(FOLDER / version / kind, ignore_errors=True)
        shutil.copytree(draft, FOLDER / version / kind)


def record(site, version, draft):
    site.run("migrate")
    token = site.run("token", "create", "deploy", "--superuser")
    site.use_token(token)
    monitor = site.start("monitor")
    site.start_web()
    trigger = site.start_trigger(gate := site.folder / "gate")
    tokens = add_people(site)
    tasks = define(site, token, is_first=version == "1.0.0")
    finished = {task: site.api("POST", f"{task}/runs")["id"] for task in tasks}
    for run in finished.values():
        site.await_run(run)
    make_history(site, finished)
    unfinished = leave_work_unfinished(site)
    await_the_monitor(site)
    monitor.send(signal.SIGTERM)
    monitor.wait()

    trigger.send(signal.SIGUSR1)  # Its runner goes on, and writes what nobody stores.
    trigger.wait()
    journal = site.home / "nodes" / NODE / "journal"

    def count(text):
        return sum(file.read_text().count(text) for file in journal.glob("*.jsonl"))

    ended = count('"ended"')
    gate.touch()
    wait_until(lambda: (count("after, "), count('"ended"')) == (4, ended + 3), "results", PATIENCE)
    shutil.copytree(journal, draft / "journal", ignore=shutil.ignore_patterns("reserve"))
    site.run("backup", draft / "backup.jsonl.gz")
    facts = {"token": token, "tokens": tokens, "finished": finished, "unfinished": unfinished}
    facts["answers"] = {path: site.api("GET", path) for path in paths(site)}
    (draft / "answers.json.gz").write_bytes(gzip.compress(json.dumps(facts, indent=1).encode()))
    site.kill()


def add_people(site):
    site.in_django(
        "from django.contrib.auth.models import User\n"
        f"ana = User.objects.create_superuser('ana', password={work.PASSWORD!r})\n"
        f"for name in {list(work.USERS)}: User.objects.create(username=name, password=ana.password)"
    )
    for name, fields in work.PROJECTS.items():
        site.api("PUT", f"/projects/{name}", fields)
    for name, (project, role) in work.USERS.items():
        site.api("PUT", f"/projects/{project}/members/{quote(name)}", {"role": role})
    made = {
        role: site.api("POST", f"{SHOP}/tokens", {"name": role, "role": role, **more})
        for role, more in {"viewer": {"expires_at": "2099-01-01T00:00Z"}, "admin": {}}.items()
    }
    site.api("DELETE", f"{SHOP}/tokens/{made['admin']['id']}")
    return {"viewer": made["viewer"]["token"], "revoked": made["admin"]["token"]}


def define(site, token, is_first):
    """Return the paths of the tasks that end by themselves."""
    for project in (P, SHOP):
        for name, value in (work.SECRETS | (work.SECRETS_OF_1_0_0 if is_first else {})).items():
            site.api("PUT", f"{project}/secrets/{name}", {"value": value})
        for name, content in work.SCRIPTS:
            site.api("PUT", f"{project}/scripts/{name}", content=content)
        site.api("PUT", f"{project}/calendars/closed", work.CALENDAR)
        site.api("PUT", f"{project}/locks/printer", {"capacity": 2})
        hook = {"url": f"http://{HOST}:{free_port()}/hook", "events": ["failed", "recovered"]}
        site.api("PUT", f"{project}/channels/ops", hook | {"remind_every": "1h"})
    tasks = work.TASKS | (work.TASKS_OF_1_0_0 if is_first else {})
    tasks = {f"{P}/tasks/{name}": fields for name, fields in tasks.items()}
    tasks[f"{SHOP}/tasks/greet"] = work.TASKS["greet"] | {"args": "shop"}
    for path, fields in tasks.items():
        site.api("PUT", path, fields)
    client = {"TICKWORK_URL": f"http://{site.address}", "TICKWORK_TOKEN": token}
    for name, text in work.FILES.items():
        (site.folder / name).write_text(text)
    site.run("apply", *(site.folder / name for name in work.FILES), "--source=ops", **client)
    crontab = {"files": [{"text": work.CRONTAB, "user": "nobody"}], "node": NODE}
    site.api("POST", f"{P}/crontab-imports", crontab)
    return [*tasks, f"{P}/tasks/disk-report", f"{P}/tasks/nightly"]


def make_history(site, finished):
    daily = {"command": "echo $TICKWORK_DUE_AT", "cron": "0 7 * * *", "calendars": ["closed"]}
    site.api("PUT", f"{SHOP}/tasks/invoices", daily)
    pause = {"reason": "New template", "until": "2099-01-01T00:00"}
    site.api("POST", f"{SHOP}/tasks/invoices/pause", pause)
    easter = {"start": "2025-04-16", "end": "2025-04-22T23:59:59"}
    runs = site.api("POST", f"{SHOP}/tasks/invoices/backfill", easter)["runs"]
    runs.append(site.api("POST", f"/runs/{finished[f'{P}/tasks/month-end']}/rerun")["id"])
    one_off = {"command": "echo $TICKWORK_INPUT_N", "after": [finished[f"{P}/tasks/bill"]]}
    runs.append(site.api("POST", f"{P}/runs", one_off)["id"])
    site.api("PUT", f"{SHOP}/tasks/tick", {"command": "exit 1", "every": 1, "max_runs": 2})
    site.api("PUT", f"{P}/tasks/gone", {"command": "echo one"})
    runs.append(site.api("POST", f"{P}/tasks/gone/runs")["id"])
    for run in runs:
        site.await_run(run)
    site.api("DELETE", f"{P}/tasks/gone")
    site.api("PUT", f"{P}/tasks/disk-report", {"command": "echo warn at 90"})  # It now drifts.
    wait_until(lambda: not site.api("GET", f"{SHOP}/tasks/tick")["runs_left"], "ticks", PATIENCE)
    [alert, *_] = site.api("GET", f"{P}/alerts")["items"]
    site.api("POST", f"{P}/alerts/{alert['id']}/acknowledge")
    site.api("POST", f"{P}/silences", {"duration": "1d", "task": "hangs", "reason": "Known"})


def leave_work_unfinished(site):
    runs = {}
    for name, fields in work.UNFINISHED.items():
        site.api("PUT", f"{P}/tasks/{name}", fields)
        runs[name] = site.api("POST", f"{P}/tasks/{name}/runs")["id"]
    runs["queued"] = site.api("POST", f"{P}/tasks/unstored-failure/runs")["id"]
    after = {"command": "echo $TICKWORK_INPUT_ROWS", "after": [runs["unstored-success"]]}
    runs["waiting"] = site.api("POST", f"{P}/runs", after)["id"]
    later = {"not_before": "2099-01-01T00:00", "params": {"customer": 5}, "priority": 9}
    for name in ("booked", "pause", "withdraw"):
        runs[name] = site.api("POST", f"{P}/tasks/export/runs", later)["id"]
    for name in ("pause", "withdraw"):
        site.api("POST", f"/runs/{runs[name]}/{name}")
    site.await_run(runs["retrying"], lambda run: run["attempts"] and run["state"] == "queued")
    wait_until(lambda: len(site.api("GET", f"{P}/logs?text=before")["items"]) == 4, "4 to start")
    return runs


def await_the_monitor(site):
    def has_caught_up():
        runs = site.api("GET", f"{P}/runs?limit=1000")["items"]
        ended = [a for run in runs for a in run["attempts"] if a["node"] and a["finished_at"]]
        return site.api("GET", f"{P}/usage")["total"]["executions"] == len(ended)

    def has_tried_to_send():
        alerts = site.api("GET", f"{P}/alerts")["items"]
        return any(each["errors"] for alert in alerts for each in alert["deliveries"])

    wait_until(has_caught_up, "the statistics", PATIENCE)
    wait_until(has_tried_to_send, "a failed delivery", PATIENCE)


def paths(site):
    """All that the API tells of the rows, in ways that do not depend on the day."""
    yield from ("/projects", "/hold", "/events", "/nodes")
    year = int(site.api("GET", "/runs/1")["due_at"][:4])
    for project in (P, SHOP):
        yield from (f"{project}/{part}" for part in ("export", "quotas"))
        yield f"{project}/usage?since={year}-01-01&until={year}-12-31"
        yield f"{project}/statistics?since={year}-01-01T00:00Z&until={year + 1}-01-01T00:00Z"
        listed = {name: f"{project}/{name}?limit=1000" for name in LISTS.split()}
        yield from listed.values()
        items = {name: site.api("GET", path)["items"] for name, path in listed.items()}
        for task in items["tasks"]:
            for number in range(1, task["version"] + 1):
                yield f"{project}/tasks/{task['name']}/versions/{number}"
        for script in items["scripts"]:
            for number in range(1, script["version"] + 1):
                yield f"{project}/scripts/{script['name']}/versions/{number}"
        for run in items["runs"]:
            if run["node"]:
                yield f"/runs/{run['id']}/log/chunks"


if __name__ == "__main__":
    main(*sys.argv[1:])
