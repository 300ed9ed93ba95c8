import signal

from tests.support.domain import define, fresh, request_run
from tests.support.waiting import wait_until
from tickwork.core.gateway import nodes


def await_success(run):
    wait_until(lambda: fresh(run).state == "succeeded", f"run {run.pk} to succeed")


def test_a_move_takes_effect_live_outlasts_a_restart_and_can_be_reset(cluster, project):
    trigger = cluster.trigger("node-1", "--group=web")
    on_web, on_gpu = define("on-web", group="web"), define("on-gpu", group="gpu")
    waiting = request_run(on_gpu)
    await_success(request_run(on_web))
    assert fresh(waiting).state == "queued"

    nodes.move("node-1", ["gpu"], by="ada")
    await_success(waiting)

    left_behind = request_run(on_web)
    await_success(request_run(define("everywhere", group="gpu", broadcast=True)))
    trigger.send(signal.SIGTERM)
    trigger.wait()
    cluster.trigger("node-1", "--group=web", "--group=mail")
    await_success(request_run(on_gpu))
    assert fresh(left_behind).state == "queued"

    assert nodes.reset_groups("node-1", by="ada").group_names == ["mail", "web"]
    await_success(left_behind)
    assert nodes.find("node-1").load_average >= 0
