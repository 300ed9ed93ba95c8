"""Pings to a real installation, from a wrapped line and in each form of the protocol."""

import subprocess
import uuid

import pytest

from tests.support import plain_http
from tests.support.up import Up
from tests.support.waiting import wait_until
from tickwork.schedules.crontab import read_crontab

P = "/projects/default"


@pytest.mark.timeout(180)
def test_pings_make_runs_and_their_lack_is_missed(tmp_path):
    with Up(tmp_path, settings={"TICKWORK_LOG_LEVEL": "debug"}) as up:

        def watch(name, **fields):
            return up.api("PUT", f"{P}/tasks/{name}", json=fields).json()["ping_url"]

        def runs(name):
            return up.api("GET", f"{P}/runs?task={name}").json()["items"]

        def log(run):
            return up.api("GET", f"/runs/{run['id']}/log").text

        watch("silent", every=1, ping={"grace": 1})
        url = watch("job", cron="@yearly", ping={})
        check_protocol(url)
        big, *others = runs("job")
        assert [(run["state"], run["exit_code"]) for run in others[::-1]] == [
            *(("succeeded", None), ("succeeded", None), ("failed", None), ("failed", 255))
        ]
        assert log(others[0]) == "half\n\ufffd\0 ***\n"
        assert log(big).endswith("x end\n")
        assert "100,004 bytes of output are left out" in log(big)

        (path := tmp_path / "crontab").write_text("@yearly cat; seq 2000000; exit 3%it's\n")
        done = up.command("import-crontab", str(path), "--watch")
        assert done.returncode == 0, done.stderr
        (job,) = read_crontab(done.stdout.replace(": tickwork;", ":;")).jobs
        subprocess.run(["sh", "-c", job.command], input=job.stdin, text=True, capture_output=True)
        name = done.stderr.split()[0]
        wait_until(lambda: [run["exit_code"] for run in runs(name)] == [3], "its ping")
        start, end = log(runs(name)[0]).split("[tickwork] 14,788,901 bytes of output are left out")
        assert (start[:9], end[-8:]) == ("it's\n1\n2\n", "2000000\n")
        failed = up.command("import-crontab", str(path), "--watch", "--project=none")
        assert (failed.returncode > 0, failed.stdout) == (True, path.read_text())

        wait_until(lambda: "missed" in [run["state"] for run in runs("silent")], "a miss")
        heavy = b"x" * 100_000
        wait_until(lambda: send("POST", f"{url}/log", content=heavy)[0] == 429, "the rate limit")
    assert url[-36:] not in up.role.output


def send(method, url, **options):
    answer = plain_http.request(method, url, **options)
    assert answer.headers["Ping-Body-Limit"] == "100000"
    return answer.status_code, answer.text


def check_protocol(url):
    rid, odd = f"?rid={uuid.uuid4()}", {"Content-Type": "text/plain; charset=utf-7; a='"}
    assert send("GET", url) == (200, "OK")
    assert send("HEAD", f"{url}/") == (200, "")
    assert send("POST", f"{url}/fail") == (200, "OK")
    send("GET", f"{url}/start{rid}")
    send("POST", f"{url}/log{rid}", content=b"half")
    send("POST", f"{url}/255{rid}", content=b"\xff\0 " + url[-36:].encode(), headers=odd)
    assert send("POST", f"{url}/0", content=b"x" * 200_000 + b" end") == (200, "OK")
    assert send("GET", f"{url}/256") == (400, "invalid url format")
    assert send("GET", f"{url}?rid=1") == (400, "invalid uuid format")
    assert send("GET", f"{url}/stop") == (404, "not found")
    assert send("GET", url[:-36] + str(uuid.uuid4())) == (404, "not found")
    assert send("DELETE", url)[0] == 405
