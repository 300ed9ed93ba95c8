"""Two outputs never become one variable."""

import io

import pytest

from tests.tickwork.core.runs.workflows.support import Crew, step, workflow
from tickwork.common.errors import Unstartable
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts


def inputs_after(published, **routine):
    crew = Crew()
    crew.start(workflow([*map(step, published), step("join", " ".join(published), **routine)]))
    for name, outputs in published.items():
        crew.end(name, outputs=outputs)
    given = crew.variables("join").items()
    return {name[15:]: value for name, value in given if name.startswith("TICKWORK_INPUT_")}


def test_a_variable_that_two_values_would_share_is_not_set(project):
    found = inputs_after({"a": {"n": "1", "day": "mon"}, "b": {"N": "2", "day": "mon"}})

    assert found == {"A__N": "1", "B__N": "2", "DAY": "mon", "A__DAY": "mon", "B__DAY": "mon"}


@pytest.mark.parametrize(
    ("published", "variable"),
    [
        ({"a": {"dir": "1"}, "b": {"dir": "2"}, "c": {"dir": "1"}}, "DIR"),
        ({"a-b": {"n": "1"}, "a_b": {"n": "2"}}, "A_B__N"),
        ({"a": {"b__c": "1"}, "a__b": {"c": "2"}}, "A__B__C"),
        ({"a": {"n": "1"}, "b": {"a__n": "2"}}, "A__N"),
    ],
)
def test_a_step_that_names_such_a_variable_does_not_start(project, published, variable):
    with pytest.raises(Unstartable, match=f"INPUT_{variable} could be two different"):
        inputs_after(published, command=f'rm -r "out/$TICKWORK_INPUT_{variable}"')


def test_nor_does_one_whose_script_names_it(project):
    code = io.BytesIO(b"echo ${TICKWORK_INPUT_N}")
    scripts.upload(project, "join.sh", code, by="ada", now=database_now())

    with pytest.raises(Unstartable, match="n of step a and n of step b"):
        inputs_after({"a": {"n": "1"}, "b": {"n": "2"}}, command=None, script="join.sh")
