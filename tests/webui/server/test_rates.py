"""The quota of API requests, as callers meet it."""

import redis

from tests.support.domain import define, request_run
from tests.support.teams import api_as, make_project
from tests.support.waiting import wait_until
from tests.webui.api.support import Api, P, fields_at_fault
from tests.webui.server.support import Web
from tickwork import Client
from tickwork.core.accounts import tokens
from tickwork.core.cluster.redis_link import ImpatientLink
from tickwork.core.db.clock import database_now
from tickwork.core.projects import rates


def test_past_the_rate_only_halting_and_superusers_get_through(project, monkeypatch):
    stopped_clock = rates.Limiter(ImpatientLink(None), steady=lambda: 0)
    monkeypatch.setattr(rates, "_limiter", lambda link: stopped_clock)
    api = api_as(make_project("default", quotas={"rate": 2}), "operator")
    first, second, third = (request_run(define()).pk for _ in range(3))

    api.post(f"/runs/{first}/pause")
    api.get(f"{P}/tasks"), api.get("/nodes")

    for method, path, body in [
        ("GET", "/nodes", b""),
        ("GET", f"/runs/{first}", b""),
        ("POST", f"/runs/{first}/resume", b""),
        ("POST", f"{P}/task-actions", {"action": "run", "tasks": ["job"]}),
    ]:
        refusal = api.send(method, path, body)
        assert fields_at_fault(refusal, 429) == {}
        assert refusal["Retry-After"] == "1"
    api.post(f"/runs/{first}/pause"), api.post(f"/runs/{first}/stop")
    api.post(f"/runs/{second}/withdraw"), api.post(f"{P}/runs/stop", {"ids": [third]})
    api.post(f"{P}/tasks/job/pause")
    api.post(f"{P}/task-actions", {"action": "pause", "tasks": ["job"]})
    Api(tokens.create_for_superuser("root")).get(f"{P}/tasks")
    api_as(make_project("other", quotas={"rate": 1}), "viewer").get("/nodes")


def test_two_web_nodes_share_a_bucket_and_the_client_waits_for_it(project, redis_server, tmp_path):
    # No process could use this up alone, so a refusal can only have come from Redis.
    make_project("default", quotas={"rate": 10**6})
    wish = tokens.TokenRequest(name="script", role="operator")
    secret = tokens.create(project, wish, by="ada", now=database_now())[1]
    store, key, task = (
        redis.Redis.from_url(redis_server.url),
        rates.KEY.format(project.pk),
        define(),
    )

    def status(web):
        headers = {"Authorization": f"Bearer {secret}"}
        return web.http.get("/api/v1/nodes", headers=headers).status_code

    starting = Web(tmp_path), Web(tmp_path)
    with starting[0] as one, starting[1] as other:
        for web in (one, other):
            store.delete(key)
            wait_until(lambda web=web: status(web) == 200 and store.exists(key), "a count in Redis")
        store.pipeline().hset(key, "left", -(10**12)).persist(key).execute()
        for web in (one, other):
            wait_until(lambda web=web: status(web) == 429, "a refusal")

        refusals = []

        def forgive(error):
            refusals.append(error.status)
            store.delete(key)

        with Client(one.url, secret, on_retry=forgive) as client:
            asked = []
            wait_until(lambda: asked.append(client.run("job")) or refusals, "a refused try")
        assert (refusals, task.runs.count()) == ([429], len(asked))

        redis_server.stop()
        make_project("default", quotas={"rate": 1})
        wait_until(lambda: status(one) == 200, "a request without Redis")
        assert "Traceback" not in one.output + other.output
