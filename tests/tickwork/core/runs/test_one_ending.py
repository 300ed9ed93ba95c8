"""Only `runs.ending` gives a run a final state or a `finished_at`."""

import ast
import re
from pathlib import Path

import pytest

import tickwork
from tickwork.core.models import UNFINISHED, RunState
from tickwork.core.runs import ending

ROOT = Path(tickwork.__file__).parents[1]
FINAL = [state.value for state in RunState if state not in UNFINISHED]
UNFINISHED_NAMES = {f"RunState.{state.name}" for state in UNFINISHED}
RUN_WRITERS = re.compile(
    r"(Run|Run\.of|shape_of\(Run\)\.new|.*\.(update|create|get_or_create|update_or_create))"
)
SQL = re.compile(rf"UPDATE tickwork_run SET.*(finished_at =|state = '({'|'.join(FINAL)})')")


def is_unfinished(value):
    if isinstance(value, ast.IfExp):
        return is_unfinished(value.body) and is_unfinished(value.orelse)
    return ast.unparse(value) in {*UNFINISHED_NAMES, "run.state", "run.state_in_its_turn"}


def assigned(target, value):
    """Each attribute in an assignment's target, with the value that it gets."""
    if isinstance(target, ast.Tuple):
        values = value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
        for pair in zip(target.elts, values, strict=False):
            yield from assigned(*pair)
    elif isinstance(target, ast.Attribute):
        yield ast.unparse(target.value), target.attr, value


def writes(node):
    """What is written to, which field, and the value."""
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield from assigned(target, node.value)
    elif isinstance(node, ast.Call) and RUN_WRITERS.fullmatch(called := ast.unparse(node.func)):
        yield from ((called, keyword.arg, keyword.value) for keyword in node.keywords)


def ends_a_run(owner, field, value):
    if re.fullmatch(r"attempts?|(Attempt|SparedLog)\.objects.*|attempts\.update", owner):
        return False
    if field != "state":
        return field == "finished_at"
    is_a_run = re.search(r"\b(runs?|Run|child|parent)\b", owner) or "RunState" in ast.unparse(value)
    return bool(is_a_run) and not is_unfinished(value)


def endings_in(source):
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if any(ends_a_run(*write) for write in writes(node))
        or (isinstance(node, ast.JoinedStr | ast.Constant) and SQL.search(ast.unparse(node)))
    ]


def test_no_other_module_ends_a_run():
    found = {
        path: lines
        for package in ("tickwork/core", "trigger", "monitor", "webui")
        for path in (ROOT / package).rglob("*.py")
        if "migrations" not in path.parts
        and re.search("state|finished_at", source := path.read_text())
        and (lines := endings_in(source))
    }
    assert list(found) == [Path(ending.__file__)], found


@pytest.mark.parametrize(
    "source",
    [
        "run.finished_at = now",
        "each.state = RunState.FAILED",
        "run.state, run.cause, run.reason = outcome",
        "attempt.run.state = RunState.QUEUED if again else RunState.STOPPED",
        "Run.objects.filter(pk=1).update(state='failed')",
        "steps.update(finished_at=now)",
        "Run.of(task, state=self.state)",
        "Run(finished_at=now)",
        'send(f"UPDATE tickwork_run SET finished_at = %s WHERE id IN {ids}")',
    ],
)
def test_each_way_to_end_a_run_is_noticed(source):
    assert endings_in(source)
