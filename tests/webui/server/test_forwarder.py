"""A real web node, with stand-ins for the shards that its projects have moved to."""

import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from tests.support.domain import define, request_run
from tests.support.servers import HOST, free_port
from tests.webui.server.support import MIB, signed_in, with_token
from tickwork.common.errors import Conflict
from tickwork.core.accounts import tokens
from tickwork.core.cluster import forwarding
from tickwork.core.db.clock import database_now
from tickwork.core.maintenance import projects
from tickwork.core.models import Forward, Project
from tickwork.core.models.projects import Presence

THEIRS = {"Authorization": "Bearer tw_of-the-other-shard"}
MOVED_RUN = 987_654_321
OF_SHARD_1, OF_SHARD_9 = 1_000_000_000_007, 9_000_000_000_007


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        shard = self.server
        if "Transfer-Encoding" in self.headers:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        shard.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        self.send_response(shard.status)
        self.send_header("Content-Length", "10")
        self.send_header("ETag", '"3"')
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(b"first")
            shard.may_go_on.wait()
            self.wfile.write(shard.rest)

    do_POST = do_PUT = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def move(web):
    """Record that a project has left for a shard, which is returned."""
    with ExitStack() as exits:

        def record(project, number, run_ids=()):
            shard = exits.enter_context(ThreadingHTTPServer((HOST, 0), Handler))
            shard.url = f"http://{HOST}:{shard.server_port}"
            shard.requests, shard.status, shard.rest = [], 200, b" last"
            shard.may_go_on = threading.Event()
            shard.may_go_on.set()
            threading.Thread(target=shard.serve_forever, args=(0.01,), daemon=True).start()
            exits.callback(shard.shutdown)
            exits.callback(shard.may_go_on.set)
            forwarding.record(
                project, url=shard.url, shard=number, identity=project, run_ids=run_ids
            )
            return shard

        yield record


@pytest.fixture
def there(move):
    return move("billing", 1, [MOVED_RUN])


def test_a_request_is_relayed_whole_but_for_its_cookies(web, there):
    there.status = 201
    headers = THEIRS | {"Idempotency-Key": "k", "Cookie": "tickwork_session=mine"}
    path = f"/api/v1/runs/{MOVED_RUN}/rerun"
    answer = web.http.post(f"{path}?a=%C3%A9", content=b'{"b": 1}', headers=headers)
    assert (answer.status_code, answer.text, answer.headers["ETag"]) == (201, "first last", '"3"')
    [seen] = there.requests
    assert (seen.path, seen.body) == (f"{path}?shard=1&a=%C3%A9", b'{"b": 1}')
    assert [seen.headers[name] for name in headers] == [THEIRS["Authorization"], "k", None]
    assert seen.headers["X-Forwarded-For"] == HOST


def test_a_request_is_relayed_to_below_the_other_shards_path(web, there):
    Forward.objects.update(url=f"{there.url}/tickwork")
    web.http.get("/api/v1/projects/billing/tasks", headers=THEIRS)
    assert there.requests[0].path == "/tickwork/api/v1/projects/billing/tasks?shard=1"


def test_a_webhook_is_relayed_and_a_refusal_looks_like_any_other(web, there):
    headers = {"X-Hub-Signature-256": "sha256=00"}
    there.status = 202
    taken = web.http.post("/hooks/billing/deploy", content=b"\xff", headers=headers)
    there.status = 401
    refused, absent = (web.http.post(f"/hooks/{name}/deploy") for name in ("billing", "absent"))

    seen = there.requests[0]
    assert (taken.status_code, seen.body, seen.headers["X-Hub-Signature-256"]) == (
        202,
        b"\xff",
        "sha256=00",
    )
    assert (refused.status_code, refused.text) == (401, absent.text)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_upload_is_relayed(web, there, is_chunked):
    script = bytes(range(256)) * (3 * MIB // 256)
    content = iter([script]) if is_chunked else script
    answer = web.http.put("/api/v1/projects/billing/scripts/a", content=content, headers=THEIRS)
    assert (answer.status_code, there.requests[0].body == script) == (200, True)


def test_an_upload_without_a_token_is_not_relayed(web, there):
    answer = web.http.put("/api/v1/projects/billing/scripts/a", content=iter([b"echo"]))
    assert (answer.status_code, there.requests) == (401, [])


def test_a_log_streams_and_one_that_breaks_off_does_not_seem_whole(web, there):
    there.may_go_on.clear()
    there.rest = b""
    with web.http.stream("GET", f"/api/v1/runs/{MOVED_RUN}/log", headers=THEIRS) as answer:
        parts = answer.iter_raw()
        assert next(parts) == b"first"
        there.may_go_on.set()
        with pytest.raises(httpx.RemoteProtocolError):
            list(parts)


def test_a_shard_that_is_down_is_an_outage_whose_address_is_only_in_the_log(web):
    url = f"http://{HOST}:{free_port()}"
    forwarding.record("billing", url=url, shard=1, identity="b")
    answer = web.http.get("/api/v1/projects/billing/tasks", headers=THEIRS)
    assert (answer.status_code, answer.headers["Retry-After"]) == (502, "5")
    assert url not in answer.text
    web.await_line(f"Could not relay a request to shard 1 at {url}")


def test_strangers_and_neighbours_are_answered_as_if_nothing_had_moved(web, there, project):
    there.status = 401
    wish = tokens.TokenRequest(name="t", role="admin")
    _, secret = tokens.create(project, wish, by="ana", now=database_now())
    for headers, status in (({}, 401), (THEIRS, 401), ({"Authorization": f"Bearer {secret}"}, 404)):
        moved, unknown = (
            web.http.get(f"/api/v1/projects/{name}/runs", headers=headers)
            for name in ("billing", "nothing")
        )
        assert (moved.status_code, unknown.status_code) == (status, status)
        assert moved.text.replace("billing", "nothing") == unknown.text
    assert [seen.headers["Authorization"] for seen in there.requests] == [THEIRS["Authorization"]]


def test_a_superuser_is_told_where_it_went_and_cannot_take_its_name(web, there):
    headers = with_token()
    answer = web.http.get(f"/api/v1/runs/{MOVED_RUN}", headers=headers)
    assert answer.status_code == 307
    assert answer.headers["Location"] == f"{there.url}/api/v1/runs/{MOVED_RUN}?shard=1"
    assert f"shard 1, at {there.url}" in answer.json()["detail"]
    assert web.http.get(f"/api/v1/runs/{MOVED_RUN + 1}", headers=headers).status_code == 404
    assert not there.requests
    with pytest.raises(Conflict, match="tickwork forwards drop billing"):
        projects.save("billing", {})
    forwarding.drop("billing")
    assert web.http.put("/api/v1/projects/billing", headers=headers).status_code == 201


def test_a_run_made_after_the_move_is_found_even_further_along(web, there, move):
    other = move("reports", 2)

    def asked(run_id, **headers):
        there.requests.clear()
        other.requests.clear()
        status = web.http.get(f"/api/v1/runs/{run_id}", headers=THEIRS | headers).status_code
        return status, len(there.requests), len(other.requests)

    assert asked(OF_SHARD_1) == (200, 1, 0)
    there.status = 401
    assert asked(OF_SHARD_9) == (200, 1, 1)
    assert other.requests[0].headers["Tickwork-Shards-Asked"] == "0,1,2"
    assert asked(MOVED_RUN + 1) == (401, 0, 0)


def test_a_token_that_has_left_finds_its_project_on_whichever_shard_knows_it(web, there, move):
    other, there.status = move("reports", 2), 401
    assert web.http.get("/api/v1/projects", headers=with_token()).status_code == 200
    assert web.http.get("/api/v1/projects").status_code == 401
    assert there.requests == other.requests == []

    assert web.http.get("/api/v1/projects", headers=THEIRS).text == "first last"
    other.status = 401
    assert web.http.get("/api/v1/projects", headers=THEIRS).status_code == 401


def test_records_that_lead_in_a_circle_end_in_an_error(web, there):
    been_there = THEIRS | {"Tickwork-Shards-Asked": "1,0"}
    assert web.http.get("/api/v1/projects/billing", headers=been_there).status_code == 401
    forwarding.change_address("billing", web.url)
    for path in ("/api/v1/projects/billing", "/projects/billing/"):
        answer = web.http.get(path, headers=THEIRS, follow_redirects=True)
        assert answer.status_code == 421
        assert "is for shard 1, but reached shard 0" in answer.text
    assert not there.requests


def test_a_browser_is_sent_to_the_new_shard_whether_or_not_it_is_signed_in(web, there):
    pages = [f"/runs/{MOVED_RUN}", f"/runs/{OF_SHARD_1}", "/projects/billing/tasks/a"]
    for headers in ({}, signed_in()):
        for path in pages:
            answer = web.http.get(f"{path}?attempt=2", headers=headers)
            assert answer.status_code == 307
            assert answer.headers["Location"] == f"{there.url}{path}?shard=1&attempt=2"
    assert web.http.post(f"/runs/{MOVED_RUN}/rerun").status_code == 307

    stays = request_run(define()).pk
    for path in (f"/runs/{stays}", f"/runs/{OF_SHARD_1}?shard=0", "/projects/nothing/", "/"):
        assert web.http.get(path).headers["Location"].startswith("/login")
    polled = web.http.get(pages[0], headers=signed_in() | {"HX-Request": "true"})
    assert polled.status_code == 404


def test_a_project_that_is_on_its_way_back_is_not_sent_away_again(web, there):
    Project.objects.create(name="billing", presence=Presence.ARRIVING)
    for path in ("/projects/billing/", f"/runs/{MOVED_RUN}"):
        assert web.http.get(path).headers["Location"].startswith("/login")


def test_the_parameter_that_names_the_shard_is_no_filter(web):
    listed = web.http.get("/api/v1/projects/default/runs?limit=1&shard=0", headers=with_token())
    assert listed.status_code == 200
