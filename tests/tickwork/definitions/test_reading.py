"""YAML files, before any server sees them."""

import subprocess
import sys

import pytest

from tests.tickwork.definitions.support import EXAMPLES, faults_of, read_file, write
from tickwork.definitions.sources import default_source
from tickwork.spec import yaml_text


def task_file(lines):
    return write("t.yaml", "tasks:\n  - name: job\n    " + lines.replace("\n", "\n    ") + "\n")


@pytest.mark.parametrize(
    ("lines", "meant"),
    [
        (
            "env: {A: no, B: 0755, C: 12:30, D: 1.10, E: True, F: 1e3, G: 0x1, H: 2030-01-01, I: }",
            {"A": "no", "B": "0755", "C": "12:30", "D": "1.10", "E": "True", "F": "1e3"}
            | {"G": "0x1", "H": "2030-01-01", "I": ""},
        ),
        ("tags: [2024, on, 007]", ["2024", "on", "007"]),
        ("user: 1000", "1000"),
        (
            "params: {mode: 0755, version: 1.10, rows: 5, dry: true}",
            {"mode": "0755", "version": "1.10", "rows": 5, "dry": True},
        ),
        ("env: {<<: {A: 1, B: 2.50}, A: 3}", {"A": "3", "B": "2.50"}),
    ],
)
def test_a_value_is_read_as_it_was_meant(lines, meant):
    [task] = read_file(task_file(f"command: true\n{lines}")).as_sent()["tasks"]

    assert (task["command"], task[lines.partition(":")[0]]) == ("true", meant)


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("comand: date", "3: tasks[job].comand: Unknown field. Did you mean command?"),
        ("schedule: x", "3: tasks[job].schedule: Unknown field. Did you mean cron?"),
        ("http:\n  url: http://a\n  heders: {}", "5: tasks[job].http.heders: Unknown field. Did"),
        ("params:\n  env:\n    defualt: 1", "5: tasks[job].params.env.defualt: Unknown field. Did"),
        ("overlap: qeue", "3: tasks[job].overlap: Choose from: skip, queue, replace. Did you mean"),
        ("command: x\ntimezone: Europe/Berln", "4: tasks[job].timezone: unknown time zone"),
        ("command: x\ncron: 61 * * * *", "4: tasks[job].cron: "),
        ("timeout: 12:30", "3: tasks[job].timeout: cannot read '12:30' as a duration"),
        ("cron: * * * * *", "3: Not YAML: put text that starts with * in quotes"),
        ("cron: */5 * * * *", "3: Not YAML: put text that starts with * in quotes"),
        ("cron: @daily", "3: Not YAML: put text that starts with @ in quotes"),
        ("command: [ -f x ] && y", "3: Not YAML: put text that starts with [ in quotes"),
        ("command: ! grep x y", "3: Put text that starts with ! in quotes"),
        ("env: *common", "3: Not YAML: no anchor of this name"),
        ("command: a\ncommand: b", "4: 'command' is given on line 3 too"),
        ("env: {A: null}", "3: tasks[job].env.A: Give text"),
        ("script: bin/job.sh", "3: scripts[job.sh]: There is no file bin/job.sh"),
        (
            "steps:\n- {name: load, command: x}\n- name: b\n  command: x\n  after: [laod]",
            "7: tasks[job].steps[b].after: There is no step 'laod' to come after. Did you mean",
        ),
        ("steps:\n- name: a\n  whn: x", "5: tasks[job].steps[a].whn: Unknown field. Did you mean"),
    ],
)
def test_a_fault_names_its_file_line_and_field(lines, fault):
    assert faults_of(task_file(lines)).startswith(f"t.yaml:{fault}")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "Start with `tasks:`"),
        ("tasks:", "tasks: []"),
        ("source: a", "tasks: []"),
        ("- name: a", "Start with `tasks:`"),
        ("description: Nightly\nname: a\ncommand: x", "A task belongs under `tasks:`"),
        ("name: a\nscript: job.sh", "A task belongs under `tasks:`"),
        ("tasks: []\ndescription: Nightly", "a task belongs under `tasks:`"),
        ("task: []", "Did you mean tasks?"),
        ("tasks: {a: 1}", "Give a list"),
        ("tasks: [a]", "tasks[1]: Give `name: value` pairs"),
        ("scripts: [{name: a}]", "Give one of file, text"),
        ("scripts: [{name: a, base64: '*'}]", "not base64"),
        ("scripts: [{name: a, text: ''}]", "empty"),
        ("calendars: [{name: a, dates: [2030-02-30]}]", "calendars[a].dates[1]: There is no such"),
        pytest.param("#" * (yaml_text.MAX_CHARACTERS * 4 + 1), "at most", id="size"),
    ],
)
def test_a_file_of_the_wrong_shape_is_explained(text, fault):
    assert fault in faults_of(write("t.yaml", text))


def test_the_faults_of_every_task_are_listed():
    write("t.yaml", "tasks:\n- {name: a, x: 1}\n- {name: b, command: x, every: 0}\n- {}")

    assert [line.split(":")[1] for line in faults_of("t.yaml").splitlines()] == ["2", "3", "4"]


def test_a_source_is_the_same_from_any_checkout_and_holds_no_password(folder):
    urls = [
        "git@Git.example:acme/ops.git",
        "https://ci:s3cret@git.example/acme/ops",
        "ssh://git@git.example:22/acme/ops.git/",
    ]
    for number, url in enumerate(urls):
        subprocess.run(["git", "init", "-q", str(number)], check=True)
        subprocess.run(["git", "-C", str(number), "remote", "add", "origin", url], check=True)
        file = folder / write(f"{number}/jobs/tasks.yaml", "tasks: []")

        assert default_source(file) == "git.example/acme/ops/jobs/tasks.yaml"


def test_long_paths_stay_distinct(folder):
    one, other = (default_source(folder / top / ("x" * 250) / "t.yaml") for top in "ab")

    assert one != other
    assert len(one) == 255


@pytest.mark.parametrize(
    "arguments", [["apply", str(EXAMPLES / "tasks.yaml"), str(EXAMPLES / "flows.py")], ["export"]]
)
def test_the_commands_do_not_import_django(arguments, folder):
    command = [sys.executable, "-X", "importtime", "-m", "tickwork.cli", *arguments]
    env = {"TICKWORK_HOME": str(folder), "PYTHONPATH": str(EXAMPLES.parents[1])}

    said = subprocess.run(command, env=env, capture_output=True, text=True).stderr

    assert "No `tickwork up` is running" in said
    assert " django\n" not in said
