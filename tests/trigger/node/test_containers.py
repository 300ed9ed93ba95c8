"""From a definition with an `image` to its container, on a trigger and on an agent."""

import pytest

from tests.support.containers import DASH, LOGIN, PROGRAMS, temporary_engine
from tests.support.domain import define, request_run
from tests.support.runs import await_end, await_ticks, ticking, whole_log
from tests.support.secrets import set_secret
from tests.support.waiting import wait_until
from tests.trigger.faults.test_failover import (
    LEASE,
    RETRIED,
    assert_retried_elsewhere_and_never_beside,
)
from tickwork.core.models import Node


@pytest.fixture(scope="module")
def engine():
    with temporary_engine() as engine, engine.serving_registry():
        engine.private = engine.publish("etl:1.4")
        yield engine


def test_a_node_with_an_engine_runs_it_with_its_login_and_grants(start_node, engine):
    image, digest = engine.private
    set_secret("REGISTRY", f"{LOGIN}\r\n")
    set_secret("TOKEN", "no-user-here")
    command = '[ -z "$REGISTRY" ] && [ -d /ours ] && [ ! -d /theirs ] && echo $VERSION'
    runs = [
        request_run(define("private", command=command, image=image, registry_login="REGISTRY")),
        request_run(define("odd", command="true", image=image, registry_login="TOKEN")),
    ]
    grants = ["--container-grant=default:tmpfs=/ours", "--container-grant=other:tmpfs=/theirs"]
    grants.append(f"--container-engine={engine.kind}")
    wrapper = ["env", *map("=".join, engine.env.items())]

    start_node("node-1", *grants, wrapper=wrapper)

    private, odd = map(await_end, runs)
    assert (private.state, whole_log(private).splitlines()[-1]) == ("succeeded", "1")
    assert private.attempts.get().image_digest == digest
    assert odd.cause == "start_error"
    assert "TOKEN, is not USER:PASSWORD" in odd.reason
    assert Node.objects.get(name="node-1").container_engine == engine.kind


def test_a_killed_triggers_container_is_gone_before_its_retry_starts_elsewhere(cluster, engine):
    grants = PROGRAMS, f"volume={cluster.shared}:{cluster.shared}"
    flags = [f"--container-engine={engine.kind}", *(f"--container-grant={g}" for g in grants)]
    cluster.settings |= engine.env
    trigger = cluster.trigger("node-1", *flags, TICKWORK_LEASE=LEASE)
    command = f"setsid sleep 300 & {ticking(cluster)}"
    run = request_run(define(command=command, image=engine.image(DASH), **RETRIED))
    await_ticks(cluster, 1)
    cluster.trigger("node-2", *flags)

    trigger.kill()

    assert_retried_elsewhere_and_never_beside(cluster, run)
    wait_until(lambda: len(engine.containers()) == 1, "the first container to be removed")
    cluster.runner("node-2").terminate()
    wait_until(lambda: not engine.containers(), "the second to be removed")
