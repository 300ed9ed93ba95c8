"""Secrets and outputs, with a real node."""

import os
from pathlib import Path

from django.db import connection

from tests.support.cluster import MARKER
from tests.support.domain import define, request_run
from tests.support.runs import await_end, whole_log
from tests.support.secrets import set_secret
from tickwork.common.digests import digest
from tickwork.core.db.clock import database_now
from tickwork.core.models import Run, Secret, Token
from tickwork.core.store import artifacts

VALUE = "hunter2-correct-horse"


def every_table():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            yield repr(cursor.fetchall())


def test_a_value_reaches_only_the_task_that_names_it_and_is_kept_nowhere(cluster, start_node):
    trigger = start_node()
    set_secret("TOKEN", VALUE)
    leaky = f"""
        echo "$TOKEN" > {cluster.shared}/seen
        echo "out $TOKEN"; echo "err $TOKEN" >&2
        echo "progress 0.5 note $TOKEN" > "$TICKWORK_CONTROL"
        echo "token=$TOKEN" >> "$TICKWORK_OUTPUT"
    """
    named = request_run(define("named", command=leaky, secrets=["TOKEN"]))
    other = request_run(define("other", command='echo "${TOKEN-unset}"'))

    assert whole_log(other) == "unset\n"
    reason = "they hold the value of a secret"
    notice = f"[tickwork] The outputs are refused: {reason}."
    assert sorted(whole_log(named).splitlines()) == [notice, "err ***", "out ***"]
    named = await_end(named)
    assert (named.state, named.cause, named.outputs) == ("failed", "output", {})
    assert reason in named.reason
    assert cluster.lines("seen") == [VALUE]
    files = [path for path in Path(os.environ["TICKWORK_HOME"]).rglob("*") if path.is_file()]
    for place in (
        "".join(every_table()),
        "".join(path.read_text(errors="replace") for path in files) + trigger.output,
    ):
        assert "out ***" in place
        assert "note ***" in place
        assert VALUE not in place


def test_the_token_of_an_env_file_reaches_a_task_and_is_masked(cluster, start_node):
    env_file = cluster.folder / "node.env"
    Token.objects.create(name="own", digest=digest(VALUE), created_at=database_now())
    env_file.write_text(f"{MARKER}={cluster.shared}\nTICKWORK_TOKEN={VALUE}\nREGION=eu-central-1\n")
    start_node("node-1", f"--env-file={env_file}")
    command = f"cd $TICKWORK_ARTIFACTS; echo $TICKWORK_TOKEN $REGION | tee a {cluster.shared}/seen"

    assert whole_log(run := request_run(define(command=command))) == "*** eu-central-1\n"
    assert [file.holds_secret for file in artifacts.of_run(await_end(run)).files] == [True]
    assert Token.objects.get(name="own").is_in_env_file
    assert cluster.lines("seen") == [f"{VALUE} eu-central-1"]


def test_a_secret_that_cannot_be_had_fails_the_run_with_its_name(cluster):
    set_secret("GONE", VALUE)
    set_secret("LOCKED", VALUE)
    gone = request_run(define("gone", secrets=["GONE"]))
    locked = request_run(define("locked", secrets=["LOCKED"]))
    Secret.objects.filter(name="GONE").delete()

    cluster.trigger(TICKWORK_SECRET_KEY="another")

    assert await_end(gone).reason == "could not start: there is no secret named GONE"
    assert "the secret LOCKED cannot be decrypted" in await_end(locked).reason
    assert await_end(locked).cause == "start_error"


def test_outputs_reach_the_next_step_and_bad_ones_hide_no_other_failure(start_node):
    start_node()
    steps = [
        {"name": "count", "command": 'echo rows=7 >> "$TICKWORK_OUTPUT"'},
        {
            "name": "show",
            "after": ["count"],
            "command": "echo $TICKWORK_INPUT_ROWS $TICKWORK_INPUT_COUNT__ROWS",
        },
        {"name": "broken", "command": 'echo nonsense >> "$TICKWORK_OUTPUT"; exit 3'},
    ]

    run = await_end(request_run(define(command=None, steps=steps)))

    children = {child.step: child for child in Run.objects.filter(parent=run)}
    assert whole_log(children["show"]) == "7 7\n"
    assert children["broken"].reason == "exited with code 3"
    assert "line 1 is not NAME=value" in whole_log(children["broken"])


def test_a_stored_secret_that_is_too_short_garbles_nothing_and_fails_no_run(cluster):
    cluster.trigger()
    set_secret("ONE", "1")
    set_secret("TOKEN", VALUE)
    command = 'echo "copied 1210 rows $ONE $TOKEN"; echo rows=1210 >> "$TICKWORK_OUTPUT"'

    run = await_end(request_run(define(command=command, secrets=["ONE", "TOKEN"])))

    assert (run.state, run.outputs) == ("succeeded", {"rows": "1210"})
    assert whole_log(run) == "copied 1210 rows 1 ***\n"
