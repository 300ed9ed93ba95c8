"""How an `if` and an `approval` are read, checked and compared."""

import pytest

from tickwork.common.errors import Invalid
from tickwork.definitions import python_files
from tickwork.spec import conditions, stored, workflow_text
from tickwork.spec.definition_file import task_fields
from tickwork.spec.steps import Step
from tickwork.spec.task import read_task


def saved(fields):
    """The second step, from YAML, as it is after it has been stored and written out again."""
    text = (
        f"- {{name: a, command: x}}\n- {{name: b, after: [a], {fields}}}\n- {{name: z, command: x}}"
    )
    steps = workflow_text.document_of(text).data
    spec, _ = read_task({"name": "flow", "params": {"force": False}, "steps": steps})
    again = workflow_text.write(stored.load_spec(stored.write(spec)).steps)
    return Step.model_validate(workflow_text.document_of(again).data[1])


@pytest.mark.parametrize(
    ("test", "true_for", "false_for"),
    [
        ("full", ["full"], ["Full", "quick", ""]),
        ("yes", ["yes", "true", "YES"], ["no", "y"]),
        ("true", ["true", "True", "yes", "1"], ["false", "0", ""]),
        ("false", ["false", "no", "0"], ["true", ""]),
        ("1.0", ["1.0", "1", "01", " 1"], ["1.1", "one"]),
        ("0.1", ["0.1", ".10"], ["0.11"]),
        ("010", ["010"], ["8", "10"]),
        ("1.10", ["1.10"], ["1.1"]),
        ("0x10", ["0x10"], ["16"]),
        ("1e3", ["1e3"], ["1e4"]),
        ("'1'", ["1"], ["1.0"]),
        ("''", [""], ["x"]),
        ("2030-01-31", ["2030-01-31"], ["2030-01-30"]),
        ("12:30", ["12:30"], ["750"]),
        ("[full, 010, 2]", ["full", "010", "2.0"], ["10", "f"]),
        ("{one_of: [full]}", ["full"], ["f"]),
        ("{not_equal: 1}", ["2", "x"], ["01"]),
        ("{greater: 9}", ["10", "9.5", "1e2"], ["9", "-10"]),
        ("{greater: 010}", ["11"], ["9"]),
        ("{at_least: 0.50, less: 1}", ["0.5"], ["1", "0.4"]),
        ("{at_most: 2030-01-31}", ["2030-01-31", "2029-12-31"], ["2030-02-01"]),
        ("{greater: 9007199254740992}", ["9007199254740993"], ["9007199254740992"]),
    ],
)
def test_a_value_means_what_was_typed(test, true_for, false_for):
    condition = saved(f"command: x, if: {{a.v: {test}}}").if_

    holding = [text for text in true_for + false_for if conditions.holds(condition, {"a.v": text})]

    assert holding == true_for


def test_comparisons_are_joined_by_all_or_any():
    condition = saved("command: x, if: {a.n: {less: 5}, any: [{a.m: x}, {force: true}]}").if_

    def holds(*values):
        return conditions.holds(condition, dict(zip(["a.n", "a.m", "force"], values, strict=True)))

    assert [holds("1", "x", "false"), holds("1", "y", "true")] == [True, True]
    assert [holds("1", "y", "false"), holds("7", "x", "true")] == [False, False]
    assert conditions.describe(condition) == "a.n is less than 5 and (a.m is 'x' or force is true)"


@pytest.mark.parametrize("text", ["many", "", "nan", "inf", "1,5", "2030-01-31", "1e999999999"])
def test_only_a_number_is_greater_even_where_another_part_decides(text):
    condition = {"any": [{"a.m": "x"}, {"a.n": {"greater": 1}}]}

    with pytest.raises(conditions.Incomparable, match=r"a\.n is .* which is not a number"):
        conditions.holds(condition, {"a.m": "x", "a.n": text})


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ("command: x, if: a.v == 1", "Give a comparison, such as"),
        ("command: x, if: {}", "Give a comparison"),
        ("command: x, if: {a.v: }", "a.v: Give text"),
        ("command: x, if: {a.v: []}", "give a list of 1 to"),
        ("command: x, if: {a.v: {equals: 1}}", "Did you mean equal?"),
        ("command: x, if: {a.v: {greater: big}}", "takes a number"),
        ("command: x, if: {any: {a.v: 1}}", "`any` takes a list"),
        ("command: x, if: " + "{all: [" * 5 + "{a.v: 1}" + "]}" * 5, "at most 5 levels"),
        ("command: x, if: {any: [" + "{a.v: 1}, " * 101 + "]}", "at most 100 comparisons"),
        ("command: x, if: {c.v: 1}", "No step is named 'c'"),
        ("command: x, if: {any: [{a.v: 1}, {z.v: 1}]}", "does not come before"),
        ("command: x, if: {params.froce: 1}", "Did you mean force?"),
        ("approval: {message: '${z.v}'}", "does not come before"),
        ("approval: {message: '${}'}", "There is no parameter"),
        ("approval: {role: viewer}", "'operator', 'editor' or 'admin'"),
        ("approval: {timeout: 0}", "above 0"),
        ("approval: {}, timeout: 1h", "inside `approval`"),
        ("approval: {}, command: x", "command: An approval executes nothing"),
        ("approval: {}, for_each: [1]", "for_each: An approval executes nothing"),
        ("approval: {}, task: other", "task: An approval executes nothing"),
    ],
)
def test_a_mistake_is_refused_on_saving(fields, problem):
    with pytest.raises(Invalid) as refusal:
        saved(fields)

    assert problem in refusal.value.problems["steps"]


def test_a_message_is_filled_in_once():
    terms = saved("approval: {message: '${a.v} for $5, $${a.v}'}").approval

    assert terms.filled_message(lambda _: "${force}") == "${force} for $5, ${a.v}"


def test_an_export_writes_them_as_they_were_typed():
    ask = {"name": "ask", "approval": {"timeout": "2d"}, "if": {"params.v": "1.10"}}
    task = {"name": "flow", "params": {"v": "1"}, "steps": [ask]}

    assert task_fields(read_task(task)[0])["steps"] == [ask]


def test_python_says_if_with_an_underscore(tmp_path):
    (file := tmp_path / "flow.py").write_text(
        "from datetime import timedelta\n"
        "from tickwork import Workflow\n"
        "flow = Workflow('flow')\n"
        "flow.step('a', command='x') >> flow.step(\n"
        "    'b', if_={'a.v': 1.10}, approval={'timeout': timedelta(days=2)})\n"
    )

    step = read_task(python_files.read(file).data["tasks"][0])[0].steps[1]

    assert (step.if_, step.approval.timeout) == ({"a.v": "1.10"}, 172_800)
