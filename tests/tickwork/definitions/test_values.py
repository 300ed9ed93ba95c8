"""A value reaches its run as it was typed, whichever way it comes."""

from decimal import Decimal

import pytest

from tests.support.domain import define
from tests.tickwork.definitions.support import faults_of, write
from tickwork.client import Client
from tickwork.core.models import Definition, Run, Task
from tickwork.core.runs import launch
from tickwork.spec.params import as_text

TYPED = ["2.10", "19.90", "0.00001", "12345678901234567.89", "-1.50", "100"]
NUMBERS = {f"n{index}": text for index, text in enumerate(TYPED)}
AS_JSON = "{" + ", ".join(f'"{name}": {text}' for name, text in NUMBERS.items()) + "}"


def last_values():
    values = launch.param_values(Run.objects.latest("pk"))
    return {name: as_text(value) for name, value in values.items()}


@pytest.mark.parametrize("kind", ["number", "string"])
def test_from_the_command_line_the_api_and_the_client(cli, kind):
    define(params={name: {"type": kind} for name in NUMBERS})
    client = Client()

    cli("run", "job", *(f"--param={name}={text}" for name, text in NUMBERS.items()))
    assert last_values() == NUMBERS
    body = f'{{"params": {AS_JSON}}}'.encode()
    answer = client.request("POST", client.in_project("tasks", "job", "runs"), content=body)
    assert last_values() == NUMBERS
    assert answer["params"]["n5"] == (100 if kind == "number" else "100")
    client.run("job", params={n: Decimal(text) for n, text in NUMBERS.items()} | {"n2": 0.00001})
    assert last_values() == NUMBERS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", f"tasks: [{{name: job, command: env, params: {AS_JSON}}}]"),
        ("t.py", f"from tickwork import task\ntask('job', command='env', params={AS_JSON})"),
    ],
)
def test_defaults_from_a_file_and_through_an_export(cli, name, text):
    cli("apply", write(name, text))
    cli("apply", "--adopt", write("export.yaml", cli("export")))
    cli("run", "job")

    assert last_values() == NUMBERS
    assert Definition.objects.count() == 1


def test_other_text_that_yaml_would_rewrite(cli):
    text = """
        tasks:
          - name: job
            http: {url: "http://a", body: {phone: +4930123, zip: 01067, sum: 1.5}}
            params:
              month: {type: integer, choices: [01, 02], default: 01}
              answer: {choices: [True, False, Maybe]}
              flag: True
    """
    cli("apply", write("t.yaml", text))

    spec = Task.objects.get().spec
    assert spec.http.body == {"phone": "+4930123", "zip": "01067", "sum": 1.5}
    assert (spec.params["month"].choices, spec.params["month"].default) == (["01", "02"], "01")
    assert spec.params["answer"].choices == ["True", "False", "Maybe"]
    assert spec.params["flag"].default is True
    assert "would be rounded" in faults_of(write("t.yaml", text.replace("1.5", TYPED[3])))
