import gc

from tickwork.core.models import Definition
from tickwork.spec import stored
from tickwork.spec.task import TaskSpec


def specs_in_memory():
    return sum(type(each) is TaskSpec for each in gc.get_objects())


def test_one_off_runs_neither_gather_in_memory_nor_push_out_a_tasks_definition():
    text = stored.write(TaskSpec(name="job", command="echo NUMBER"))
    task = Definition(task_name="job", json=text)
    spec, before = task.spec, specs_in_memory()

    for number in range(1100):
        one_off = Definition(task_name="", json=text.replace("NUMBER", str(number)))
        assert (one_off.spec.command, one_off.unknown_fields) == (f"echo {number}", ())

    assert specs_in_memory() - before <= 128
    assert task.spec is spec
