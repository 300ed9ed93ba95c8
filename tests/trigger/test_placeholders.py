"""Placeholders, from a saved definition to a real process."""

from tests.support.domain import define, request_run
from tests.support.runs import await_end, whole_log
from tests.trigger.test_running import upload
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import secrets
from tickwork.core.models import Run

CITY = "New York; $HOME ${KEY}"


def test_values_are_filled_in_as_data(start_node, project):
    secrets.save(project, "KEY", {"value": "a $HOME ${HOME}"}, by="tester", now=database_now())
    script = (
        b'printf "[%s]\\n" "$@" "${PATH##*:}" "$PWD" "$WORD"; test "$(cat)" = "$KEY" && echo same'
    )
    upload(project, "show.sh", script)
    show = define(
        "show",
        command=None,
        script="show.sh",
        params={"city": "x", "folder": "tmp", "price": {"type": "number"}},
        args="--city=${TICKWORK_PARAM_CITY} ${TICKWORK_PARAM_PRICE} $${HOME}",
        env={"PATH": "$PATH:/opt/tools/bin", "WORD": "pa$$word", "COPY": "${KEY}"},
        secrets=["KEY"],
        stdin="${COPY}",
        workdir="/${TICKWORK_PARAM_FOLDER}",
    )
    step = {"name": "a", "command": "printenv PATH", "env": {"PATH": "${PATH}:/b"}}
    flow = define("flow", command=None, env={"PATH": "$PATH:/a"}, steps=[step])
    pasted = define(
        "pasted", command="#!/usr/bin/env bash\r\nif true; then\r\n echo {1..2}\r\nfi\r\n"
    )
    start_node()

    shown = request_run(show, params={"city": CITY, "price": "19.90"})
    lacking = request_run(show)
    escaping = request_run(show, params={"price": 1, "folder": "tmp/../etc"})

    words = [f"--city={CITY}", "19.90", "${HOME}", "/opt/tools/bin", "/tmp", "pa$$word"]
    assert whole_log(shown).splitlines() == [*(f"[{word}]" for word in words), "same"]
    assert "no variable TICKWORK_PARAM_PRICE" in await_end(lacking).reason
    assert "cannot lead out" in await_end(escaping).reason
    assert whole_log(Run.objects.get(parent=await_end(request_run(flow)))).endswith(":/bin:/a:/b\n")
    assert whole_log(request_run(pasted)) == "1 2\n"
