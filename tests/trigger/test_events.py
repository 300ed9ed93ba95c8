"""A webhook's body reaches a real process, whose end starts the next task."""

import hashlib

from tests.support.domain import define
from tests.support.runs import await_end, whole_log
from tests.support.secrets import set_secret
from tests.support.waiting import wait_until
from tickwork.core.db.clock import database_now
from tickwork.core.models import Run
from tickwork.core.submitting.webhooks import receiving
from tickwork.core.submitting.webhooks.senders import Delivery

BODIES = [b"", bytes(range(256)), bytes(range(256)) * 4000]


def test_the_body_is_exact_and_passes_on_as_an_artifact(start_node):
    start_node("one")
    set_secret("HOOK", "a long secret")
    keep = 'test -z "$HOOK" && cp "$TICKWORK_EVENT_BODY" "$TICKWORK_ARTIFACTS/body"'
    define("receive", command=keep, on=[{"webhook": {"secret": "HOOK"}}])
    add_up = 'test -z "$TICKWORK_EVENT_BODY" && sha256sum < "$TICKWORK_INPUTS/receive/body"'
    check = define("check", command=add_up, on=[{"task": "receive"}])

    for body in BODIES:
        delivery = Delivery({"x-gitlab-token": "a long secret"}, body, "")
        receiving.receive("default", "receive", delivery, database_now())

    runs = Run.objects.filter(task=check).order_by("pk")
    wait_until(lambda: runs.count() == len(BODIES), "the second task's runs", timeout=60)
    sums = [whole_log(await_end(run)).split()[0] for run in runs]
    assert sums == [hashlib.sha256(body).hexdigest() for body in BODIES]
