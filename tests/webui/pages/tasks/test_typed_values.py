"""What is typed into a form is saved as it was typed."""

from tests.webui.pages.support import form_values, problems
from tests.webui.pages.tasks.test_task_editor import change, create
from tickwork.core.models import Run, Task


def test_parameters_keep_their_spelling_from_the_task_form_to_the_run(console):
    params = "v: {type: number, default: 1.10}\nm: {choices: [01, 02]}\nzip: {type: integer}"
    create(console, params=params)
    written = form_values(console.get("/tasks/job/edit"))["params"]
    change(console, params=written + "\n# Read again.")

    form = form_values(console.get("/tasks/job/run-with"))
    console.post("/tasks/job/run-with", form | {"param_m": "02", "param_zip": "01067"})

    assert Run.objects.get().params == {"v": "1.10", "m": "02", "zip": "01067"}
    assert Task.objects.get().definition.number == 1


def test_steps_are_read_as_in_a_file(console):
    create(console, name="other", params="v: x")
    steps = "- {name: a, task: other, params: {v: 2.10}}\n- {name: 2, command: true, env: {A: 1.0}}"

    create(console, routine="steps", steps=steps, defaults="env: {B: 007}")

    spec = Task.objects.get(name="job").spec
    assert spec.steps[0].params == {"v": "2.10"}
    assert spec.step_jobs()["2"].env == {"A": "1.0", "B": "007"}


def test_the_quotes_of_a_pasted_variable_do_not_end_up_in_its_value(console):
    assert "single quotes" in problems(create(console, env="A='b c'"))["env"]
