import pytest

from tests.tickwork.definitions.support import read_file
from tickwork.common.errors import Invalid
from tickwork.spec import stored, yaml_text
from tickwork.spec.definition_file import task_fields
from tickwork.spec.task import read_task


def read(**fields):
    return read_task({"name": "job", "command": "true", **fields})[0]


@pytest.mark.parametrize(
    ("on", "problem"),
    [
        (["reboot"], "Item 1: Write {task: NAME}"),
        ([{}], "Item 1: Give one of"),
        ([{"task": "a", "webhook": {"secret": "S"}}], "Item 1: Give one of"),
        ([{"task": "a/b/c"}], "PROJECT/TASK"),
        ([{"task": "a"}, {"task": "a", "when": "success"}], "Item 2 is given twice"),
        ([{"task": ["a", "b"], "when": "failure"}], "only be awaited to succeed"),
        ([{"task": ["a", "a"]}], "Name each task once"),
        ([{"task": "a", "settle": "1m"}], "`settle` goes with `file`"),
        ([{"webhook": {"secret": "S"}, "when": "always"}], "`when` goes with `task`"),
        ([{"webhook": {}}], "Item 1, webhook, secret: This field is required"),
        ([{"webhook": {"secret": "S", "params": {"x": "x"}}}], "declares no parameter 'x'"),
        ([{"webhook": {"secret": "S", "filter": {"$.ref": "x"}}}], "by its path"),
    ],
)
def test_a_bad_entry_is_refused(on, problem):
    with pytest.raises(Invalid) as refusal:
        read(on=on)

    assert problem in refusal.value.problems["on"]


def test_every_event_must_give_a_required_parameter():
    with pytest.raises(Invalid, match="gives no value for day"):
        read(on=[{"task": "a"}], params={"day": {"required": True}})


def test_a_bare_on_is_a_key_and_an_export_quotes_it(tmp_path):
    (path := tmp_path / "jobs.yaml").write_text(
        "tasks:\n- name: job\n  command: x\n  on:\n  - {task: 2030, debounce: 90}\n"
    )

    [sent] = read_file(str(path), "any").as_sent()["tasks"]

    written = yaml_text.write(task_fields(read_task(sent)[0]))
    assert "'on':\n- task: '2030'\n  when: success\n  debounce: 1m30s\n" in written
    with pytest.raises(Invalid, match=r"YAML 1\.1"):
        read(true=[])


def test_python_defines_it_too(tmp_path):
    (path := tmp_path / "jobs.py").write_text(
        "from datetime import timedelta\nfrom tickwork import task\n"
        "export = task('export', command='x')\n"
        "task('load', command='x', on=[{'task': export, 'debounce': timedelta(minutes=1)}])\n"
    )

    spec, _ = read_task(read_file(str(path), "any").as_sent()["tasks"][1])

    assert (spec.on[0].task, spec.on[0].debounce) == (["export"], 60)
    assert stored.load_spec(stored.write(spec)) == spec
