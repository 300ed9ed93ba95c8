import pytest

from tickwork.common.errors import Invalid
from tickwork.spec import items, stored, workflow_text
from tickwork.spec.rolling import Rolling
from tickwork.spec.task import read_task


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('["a", " b ", "a", ""]', ["a", " b ", "a", ""]),
        ("\ufeff [1, 2.10,\r\n 1e400, true]\n", ["1", "2.10", "1e400", "true"]),
        ('[{"id": 1.50, "to": ["]", ","]}, [1]]', ['{"id": 1.50, "to": ["]", ","]}', "[1]"]),
        ("a b\r\n\r\n 007 \r\na b\n", ["a b", "007", "a b"]),
        ("one\u2028line\x0cstill", ["one\u2028line\x0cstill"]),
        ("", []),
        ("[ ]", []),
    ],
)
def test_a_list_is_a_json_array_or_one_item_a_line(text, expected):
    assert items.read(text) == expected


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('["a", "b"', "starts like a JSON array, but is none"),
        ("['a', 'b']", "starts like a JSON array, but is none"),
        ('["a"]\n["b"]', "Extra data"),
        ("[NaN]", "JSON has no NaN"),
        ('{"a": 1}', "no JSON array"),
        ("null", "no JSON array"),
        ('["a", null]', "null at index 1"),
        ('["\\u0000"]', "no variable can hold"),
        ('["\\ud800"]', "no variable can hold"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("x" * 30_001, "over 30,000 characters", id="long"),
        pytest.param("x\n" * 10_001, "more than the 10,000 items", id="lines"),
        pytest.param(str([0] * 10_001), "has 10,001 items, and may have at most", id="many"),
    ],
)
def test_a_malformed_list_says_why(text, why):
    with pytest.raises(ValueError, match=why):
        items.read(text)


def flow(**each):
    steps = [
        {"name": "v1.list", "command": "true"},
        {"name": "call", "http": "https://example.com/", "after": ["v1.list"]},
        {"name": "aside", "command": "true"},
        {"name": "each", "after": ["call"], **({} if "task" in each else {"command": "true"})},
    ]
    steps[-1] |= each
    return read_task({"name": "flow", "params": {"ids": "1"}, "steps": steps})[0]


@pytest.mark.parametrize("source", ["v1.list.items", "ids", "params.ids", [], ["a", 1, {"b": 2}]])
def test_for_each_is_stored_as_it_is_given(source):
    assert stored.load_spec(stored.write(flow(for_each=source))).steps[-1].for_each == source


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"for_each": "v1.lists.items"}, "No step is named 'v1.lists'. Did you mean v1.list?"),
        ({"for_each": "params.idz"}, "There is no parameter 'idz'. Did you mean ids?"),
        ({"for_each": "items"}, "An output is named as STEP.OUTPUT."),
        ({"for_each": "aside.items"}, "'aside' does not come before it"),
        ({"for_each": "each.items"}, "'each' does not come before it"),
        ({"for_each": "call.items"}, "'call' can publish no outputs"),
        ({"for_each": "v1.list.a b"}, "'a b' cannot name an output"),
        ({"for_each": 3}, "Give a list, STEP.OUTPUT, or the name of a parameter."),
        ({"for_each": ["a", None]}, "The list has null at index 1."),
        ({"for_each": [0] * 10_001}, "more than the 10,000 items"),
        ({"for_each": ["a"], "max_parallel": 0}, "greater than or equal to 1"),
        ({"max_parallel": 2}, "This goes with `for_each`."),
        ({"for_each": ["a"], "env": {"TICKWORK_ITEM": "x"}}, "Tickwork sets TICKWORK_ITEM"),
        ({"for_each": ["a"], "task": "t", "params": {"a": "$TICKWORK_ITEM"}}, "in braces"),
        ({"task": "t", "params": {"a": "${TICKWORK_ITEM}"}}, "is not filled in here"),
    ],
)
def test_what_cannot_work_is_refused_on_saving(fields, why):
    with pytest.raises(Invalid) as refusal:
        flow(**fields)

    assert why in refusal.value.problems["steps"]


def test_items_in_yaml_keep_their_spelling():
    text = "- {name: a, command: x, for_each: [007, 1.10, 0x1F, 2.5, 3, true, no, {v: 1}]}"
    [step] = workflow_text.read(text, lambda steps: ()).steps

    assert items.of_definition(step.for_each) == [
        *("007", "1.10", "0x1F", "2.5", "3", "true", "no", '{"v": 1}')
    ]


def broadcast(given):
    return read_task({"name": "job", "command": "true", "broadcast": given})[0]


def test_a_rolling_broadcast_takes_numbers_and_percentages():
    rolling = broadcast({"at_once": "25%", "max_failures": "10 %"}).broadcast

    assert [rolling.nodes_at_once(n) for n in (3, 10, 40)] == [1, 2, 10]
    assert [rolling.failures_allowed(n) for n in (9, 40)] == [0, 4]
    assert stored.load_spec(stored.write(broadcast({}))).broadcast == Rolling(at_once=1)
    assert '"broadcast":true' in stored.write(broadcast(True))


@pytest.mark.parametrize(
    "given",
    [
        *({"at_once": bad} for bad in (0, "0%", "101%", True, 1.5, "two", None)),
        *({"max_failures": -1}, {"atonce": 2}, 2, [2]),
    ],
)
def test_a_bad_broadcast_is_refused(given):
    with pytest.raises(Invalid) as refusal:
        broadcast(given)

    assert list(refusal.value.problems) == ["broadcast"]
    assert "Give " in str(refusal.value) or "Did you mean at_once?" in str(refusal.value)
