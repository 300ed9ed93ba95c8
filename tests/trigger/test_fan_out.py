"""Fan-outs on real nodes."""

import json

from tests.support.domain import request_run
from tests.tickwork.core.runs.workflows.support import child, step, workflow
from tests.trigger.test_artifacts import ended, kept

PADDING = "x" * 20_000


def test_a_long_list_and_its_results_pass_between_nodes_as_data(start_node):
    start_node("one")
    start_node("two")
    values = [f"$(exit {n}) '${{HOME}}' é {PADDING}" for n in range(3)]
    publish = '{ echo "items<<END"; cat; echo END; echo mode=quick; } >> "$TICKWORK_OUTPUT"'
    export = """set -e; test "$ITEM" = "$TICKWORK_ITEM"
        echo "n=$TICKWORK_ITEM_INDEX" >> "$TICKWORK_OUTPUT"
        printf %s "$ITEM" > "$TICKWORK_ARTIFACTS/item" """
    gather = 'cp -r "$TICKWORK_INPUTS"/. "$TICKWORK_ARTIFACTS"; test $TICKWORK_INPUT_MODE = quick'
    lines = "".join(f"{value}\r\n" for value in values).replace("${", "$${")
    each = {"for_each": "list.items", "max_parallel": 1, "env": {"ITEM": "${TICKWORK_ITEM}"}}
    steps = [
        step("list", command=publish, stdin=lines, node="one"),
        step("each", "list", command=export, **each),
        step("sum", "list each", command=gather, node="two"),
    ]

    run = ended(request_run(workflow(steps)))

    assert run.state == "succeeded", [each.reason for each in run.children.all()]
    assert child(run, "list").outputs == {"mode": "quick"}
    assert child(run, "each").outputs == {"n": '["0","1","2"]'}
    files = kept(child(run, "sum"))
    assert files[".outputs/list/items"].decode().splitlines() == values
    assert [each["item"] for each in json.loads(files["each/outputs.json"])] == values
    assert [files[f"each/{n}/item"].decode() for n in range(3)] == values
