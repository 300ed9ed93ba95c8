import pytest

from tests.tickwork.definitions.support import EXAMPLES, faults_of, read_file, write

HEAD = "from tickwork import Workflow, task\nflow = Workflow('w')\n"


def test_the_example_gives_its_graph():
    flow, plain = read_file(str(EXAMPLES / "flows.py")).as_sent()["tasks"]

    assert {step["name"]: step.get("after") for step in flow["steps"]} == {
        "extract": None,
        "clean": ["extract"],
        "index": ["extract"],
        "report": ["clean", "index"],
    }
    assert (plain["name"], plain["script"]) == ("free_space", "free_space.flows.py")


def test_a_step_fans_out_and_a_task_rolls():
    body = """flow.step("a", command="x", for_each=("eu", {"id": 1}), max_parallel=2)
task("job", command="x", broadcast={"at_once": "25%"})
"""
    flow, job = read_file(write("f.py", HEAD + body)).as_sent()["tasks"]

    assert flow["steps"][0]["for_each"] == ["eu", {"id": 1}]
    assert job["broadcast"] == {"at_once": "25%"}


def test_pythons_own_values_and_neighbours_can_be_used(capsys):
    write("shared.py", "from datetime import timedelta\nLONG = timedelta(minutes=2)")
    body = """import shared
print("hello")
job = task("job", command="x", timeout=shared.LONG, tags=("a",))
a, b = flow.step("a", task=job), flow.step("b", command="x")
flow.step("c", command="x", after=[a]) << [a, b]
"""
    flow, job = read_file(write("f.py", HEAD + body)).as_sent()["tasks"]

    assert (job["timeout"], job["tags"]) == (120, ["a"])
    assert (flow["steps"][0]["task"], flow["steps"][2]["after"]) == ("job", ["a", "b"])
    assert capsys.readouterr() == ("", "hello\n")


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("flow.step('a', comand='x')", "3: tasks[w].steps[a].comand: Unknown field. Did you mean"),
        ("a = flow.step('a', command='x')\na >> a", "3: tasks[w].steps[a].after: The steps form"),
        ("flow.step('a') >> Workflow('v').step('b')", "3: TypeError: a can be joined only"),
        ("flow.step('a') >> []", "3: ValueError: The list is empty"),
        ("\n1 / 0", "4: ZeroDivisionError"),
        ("def (", "3: SyntaxError"),
        ("raise SystemExit", "3: SystemExit"),
        ("@flow.step\ndef f(x): ...", "3: TypeError: The function is called with no arguments"),
        ("@flow.step\ndef f(): yield", "3: TypeError: f yields"),
        ("@flow.step(command='x')\ndef f(): ...", "3: f: It runs a function, so leave command"),
        ("flow.step('a', env={1, 2})", "3: a: A definition cannot hold a set"),
        ("import near\n@flow.step(bundle='x')\ndef f(): ...", "4: f: A node could not import near"),
    ],
)
def test_a_fault_names_its_line(body, fault):
    write("near.py", "")

    assert faults_of(write("f.py", HEAD + body)).startswith(f"f.py:{fault}")


def test_a_file_that_defines_nothing_is_refused():
    assert "defines no Workflow" in faults_of(write("f.py", "x = 1"))
