"""An installation whose machine went down under an earlier release goes on under today's."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.releases.in_use import dumps, work
from tests.releases.in_use.recording import SHOP, P
from tests.releases.in_use.roles import NODE, Installation
from tests.support.databases import new_url

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
PAGES = """secrets locks nodes nodes/node-1 statistics forecast applies settings/members
settings/tokens settings/channels settings/audit settings/usage settings/quotas"""
# In the changelog: a plain `$` is shown escaped, and a number keeps its spelling.
RESPELLED = {
    "${HOME}": "$${HOME}",
    "$${X}": "$$${X}",
    "${NO_SUCH}": "$${NO_SUCH}",
    "$PATH:/opt/bin": "${$}PATH:/opt/bin",
    "pa$$word ${A}": "pa$$word $${A}",
    "${LICENCE}": "$${LICENCE}",
    0.00001: "0.00001",
    1e17: "1e+17",
}
# A restore holds the cluster, stops its nodes and ends their attempts.
CHANGED_BY_A_RESTORE = ("/hold", "/events", "/nodes", "/quotas", "/alerts")
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def recorded(folder):
    return json.loads(gzip.decompress((folder / "answers.json.gz").read_bytes()))


def lasting(record):
    """Without the fields that change while time passes."""
    passing = set()
    if "state" in record and "attempts" in record and not record["finished_at"]:
        passing = {"reason"}
    elif "busy_seconds" in record or "figures" in record:
        passing = {"busy_seconds", "concurrency"}
    return record.keys() - passing


def differences(old, new, place):
    """An answer may gain fields, and nothing else."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in lasting(old):
            yield from differences(old[name], new.get(name, "(missing)"), f"{place} {name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (one, other) in enumerate(zip(old, new, strict=True)):
            yield from differences(one, other, f"{place} {index}")
    elif new != old and (old, new) not in list(RESPELLED.items()):
        yield f"{place}: {old!r} is now {new!r}"


def assert_same_answers(site, answers):
    found = [differences(old, site.api("GET", path), path) for path, old in answers.items()]
    assert not (lines := [line[:300] for each in found for line in each]), "\n".join(lines)


def outcome(site, run):
    """How a run ended and what it printed, with the same of its steps."""
    children = site.api("GET", f"/projects/{run['project']}/runs?parent={run['id']}")["items"]
    steps = {child["step"]: outcome(site, child) for child in children}
    log = site.api("GET", f"/runs/{run['id']}/log").replace("=1e-05", "=0.00001")
    return run["state"], run["cause"], run["exit_code"], run["outputs"], log, steps


def pages(facts):
    for project, prefix in ((P, ""), (SHOP, SHOP)):
        listed = {
            name: facts["answers"][f"{project}/{name}?limit=1000"]["items"]
            for name in ("tasks", "scripts", "calendars", "runs", "alerts")
        }
        yield from (f"{prefix}/{page}" for page in ("", *listed, *PAGES.split()))
        for name, items in listed.items():
            yield from (f"{prefix}/{name}/{item.get('name') or item['id']}" for item in items)
        for task in listed["tasks"]:
            yield from (f"{prefix}/tasks/{task['name']}/{page}" for page in ("edit", "versions/1"))


def assert_people_keep_their_access(site, facts):
    def status(token, path):
        headers = {"Authorization": f"Bearer {facts['tokens'][token]}"}
        return site.http.get(f"/api/v1{path}/tasks", headers=headers).status_code

    assert [status("viewer", SHOP), status("viewer", P), status("revoked", SHOP)] == [200, 404, 401]
    site.sign_in("ana", work.PASSWORD)
    answers = {page: site.http.get(page, follow_redirects=True) for page in pages(facts)}
    assert not {page: a.url for page, a in answers.items() if a.is_error or "login" in a.url.path}


def assert_unfinished_work_goes_on(site, runs):
    def end_of(name):
        state, _, _, outputs, log, steps = outcome(site, site.await_run(runs[name]))
        return state, outputs, log or steps["second"][4]

    assert end_of("unstored-success") == ("succeeded", {"rows": "42"}, "before\nafter, ***\n")
    assert end_of("unstored-failure") == end_of("queued") == ("failed", {}, "before\nafter, \n")
    assert end_of("waiting") == ("succeeded", {}, "42\n")
    assert end_of("unstored-step") == ("succeeded", {}, "7 rows\n")
    assert end_of("retrying") == ("succeeded", {}, "try 2\n")
    cut = site.await_run(runs["cut-short"], lambda run: run["finished_at"])
    assert [attempt["state"] for attempt in cut["attempts"]] == ["crashed", "succeeded"]
    assert site.api("GET", f"/runs/{cut['id']}/log?attempt=1").startswith("before\nafter, \n")
    assert len(site.api("GET", f"/runs/{runs['unstored-success']}")["attempts"]) == 1
    left = [site.api("GET", f"/runs/{runs[name]}") for name in ("no-node", "booked", "pause")]
    assert [run["state"] for run in left] == ["queued", "queued", "paused"]


def assert_tasks_do_the_same_again(site, finished):
    again = {task: site.api("POST", f"{task}/runs")["id"] for task in finished}
    then, now = (
        {task: outcome(site, site.await_run(run)) for task, run in runs.items()}
        for runs in (finished, again)
    )
    assert now == then


@every_release
@pytest.mark.timeout(600)
def test_its_database_and_journal_open_whole_and_work_goes_on(release, tmp_path, database_server):
    folder = release / (database_server.kind if database_server else "sqlite")
    facts, url = recorded(folder), new_url(database_server)
    with Installation(sys.executable, tmp_path, url) as site:
        shutil.copytree(folder / "journal", site.home / "nodes" / NODE / "journal")
        dumps.load(site.home, url, gzip.decompress((folder / "database.gz").read_bytes()))

        site.run("migrate")

        site.start_web()
        site.use_token(facts["token"])
        assert_same_answers(site, facts["answers"])
        assert_people_keep_their_access(site, facts)
        # In another folder, a trigger first waits for the recorded one's lease to run out.
        dumps.execute(site.home, url, "UPDATE tickwork_node SET lease = 0.1, max_silence = 0.1")
        site.start_trigger()
        assert_unfinished_work_goes_on(site, facts["unfinished"])
        assert_tasks_do_the_same_again(site, facts["finished"])


@every_release
def test_its_backup_of_another_database_restores_whole(release, tmp_path, database_server):
    folder = release / ("sqlite" if database_server else "mariadb")
    with Installation(sys.executable, tmp_path, new_url(database_server)) as site:
        site.run("restore", folder / "backup.jsonl.gz")

        site.start_web()
        site.use_token((facts := recorded(folder))["token"])
        answers = {
            path: answer
            for path, answer in facts["answers"].items()
            if not path.partition("?")[0].endswith(CHANGED_BY_A_RESTORE)
        }
        for run in answers[f"{P}/runs?limit=1000"]["items"]:
            if run["state"] in ("running", "waiting"):
                for name in run.keys() - {"id", "task", "due_at", "started_at"}:
                    del run[name]
        assert_same_answers(site, answers)
