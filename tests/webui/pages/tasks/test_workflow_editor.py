import json

import pytest

from tests.support.domain import define
from tickwork.spec import workflow_text
from tickwork.spec.steps import Step
from webui.pages.tasks.workflow import preview
from webui.pages.tasks.workflow.step_controls import PLACES

TWO = "- name: a  # first\n  command: date\n- name: b\n  command: date\n  after: [a]\n"


def ask(console, steps, edit=None, **fields):
    sent = {"steps": steps, **fields} | ({"edit": json.dumps(edit)} if edit else {})
    return console.post("/workflow-preview", sent).json()


def type_in(console, steps, step, **texts):
    return ask(console, steps, {"action": "change", "step": step, "texts": texts})


def problems_of(answer):
    found = {s["name"]: {p["control"]: p["text"] for p in s["problems"]} for s in answer["steps"]}
    return {name: problems for name, problems in found.items() if problems}


def test_every_field_of_a_step_has_a_control():
    fields = {field.alias or name for name, field in Step.model_fields.items()}

    assert {field for field, _ in PLACES.values()} == fields


def test_every_problem_shows_on_its_step_and_at_its_control(console):
    answer = ask(
        console,
        """
- {name: sound, command: date, setup: make}
- {name: typo, comand: date, after: [gone]}
- {name: empty}
- {name: one, command: date, after: [two]}
- {name: two, command: date, after: [one, sound]}
- {name: itself, command: date, after: [itself]}
- {name: slow, command: date, timeout: soon, retries: -1}
- {name: call, http: {method: POST}}
- {name: unset, http: "https://example.com/${TICKWORK_PARAM_NONE}"}
- {name: old, script: gone.sh}
- {name: older, script: lost.sh}
- {command: date}
""",
        bundle="app",
    )

    found = problems_of(answer)
    assert {name: set(problems) for name, problems in found.items()} == {
        "typo": {"", "after"},
        "empty": {"command"},
        "one": {"after"},
        "two": {"after"},
        "itself": {"after"},
        "slow": {"timeout", "retries"},
        "call": {"http_url"},
        "unset": {"http_url"},
        "old": {"script"},
        "older": {"script"},
        "#12": {"name"},
    }
    assert found["empty"] == {"command": "Give a command."}
    assert found["older"]["script"].startswith("There is no script named 'lost.sh'")
    assert answer["steps"][4]["cycle_after"] == ["one"]


def test_references_and_tasks_are_checked_as_a_save_checks_them(console):
    define("loop", command=None, steps=[{"name": "a", "task": define("inner").name}])
    steps = "- {name: a, task: loop}\n- {name: b, command: x, for_each: c.items, if: {day: 1}}"

    answer = ask(console, steps, name="inner", params="day: 1")

    assert problems_of(answer) == {"b": {"for_each": "No step is named 'c'."}}
    assert "would run itself" in answer["summary"]


@pytest.mark.parametrize(
    ("texts", "fields"),
    [
        ({"retries": "2", "timeout": "90s", "node": " "}, {"retries": 2, "timeout": "90s"}),
        ({"env": "A=1\r\nB=true", "when": ""}, {"env": {"A": "1", "B": "true"}}),
        ({"success_codes": "0, 3", "cpus": "0.5"}, {"success_codes": [0, 3], "cpus": 0.5}),
        ({"broadcast": "rolling", "at_once": "25%"}, {"broadcast": {"at_once": "25%"}}),
        ({"broadcast": "false", "at_once": "2"}, {"broadcast": False}),
        (
            {"for_each": "[eu, 1.5]", "max_parallel": "2"},
            {"for_each": ["eu", 1.5], "max_parallel": 2},
        ),
        ({"if": "a.rows: {greater: 0}"}, {"if": {"a.rows": {"greater": 0}}}),
        ({"kind": "command", "http_url": "https://example.com/"}, {}),
        (
            {
                "kind": "http",
                "http_url": "http://x/",
                "http_body": "[1]",
                "http_body_format": "json",
            },
            {"command": None, "http": {"url": "http://x/", "body": [1]}},
        ),
        (
            {"kind": "approval", "approval_allow_requester": "false", "retries": "2"},
            {"command": None, "approval": {"allow_requester": False}},
        ),
    ],
)
def test_only_what_is_typed_is_written(console, texts, fields):
    answer = type_in(console, TWO, 1, **texts)

    expected = {"name": "b", "command": "date", "after": ["a"]} | fields
    assert workflow_text.document_of(answer["text"]).data[1] == {
        name: value for name, value in expected.items() if value is not None
    }
    assert answer["text"].startswith("- name: a  # first\n")
    assert (problems_of(answer), answer["refused"]) == ({}, {})
    # What the fields then show says the same.
    assert type_in(console, answer["text"], 1, **answer["steps"][1]["texts"]) == answer


def test_a_field_that_is_emptied_inherits_again(console):
    edit = {"action": "change", "step": 1, "texts": {"retries": ""}}

    answer = ask(console, TWO + "  retries: 5\n", edit, defaults="retries: 2", group="web")

    assert answer["text"] == TWO
    assert (answer["inherited"]["retries"], answer["inherited"]["group"]) == ("2", "web")


@pytest.mark.parametrize("texts", [{"name": "b"}, {"name": ""}, {"env": "A"}, {"if": "[{"}])
def test_a_text_that_gives_no_value_changes_nothing(console, texts):
    answer = type_in(console, TWO, 0, **texts)

    assert (answer["text"], answer["refused"].keys()) == (TWO, texts.keys())


@pytest.mark.parametrize("text", ["- name: [", "name: a", "- date", "#" * 100_001], ids=len)
def test_text_that_cannot_be_drawn_is_kept(console, text):
    answer = ask(console, text, {"action": "add"})

    assert (answer["text"], answer["steps"]) == (text, None)
    assert "text" in answer["stopped"]


def test_odd_requests_are_refused(console, monkeypatch):
    assert "no longer" in ask(console, TWO, {"action": "remove", "step": 2})["refusal"]
    assert "a name first" in ask(console, "- {}", {"action": "add", "step": 0})["refusal"]
    assert console.post("/workflow-preview", {"edit": '{"action": "x"}'}).status_code == 400
    monkeypatch.setattr(preview, "MOST_STEPS_DRAWN", 1)
    assert "Edit this one as text" in ask(console, TWO)["stopped"]


@pytest.mark.parametrize("value", ["null", "7", "[[1], {}]", "{a: [1]}", "''"])
def test_a_step_is_drawn_and_renamed_whatever_its_fields_hold(console, value):
    fields = sorted({field for field, _ in PLACES.values()})
    odd = "".join(f"- {{{f}: {value}{f', name: s{f}' * (f != 'name')}}}\n" for f in fields)

    answer = type_in(console, TWO + odd, 0, name="z")

    assert answer["text"] == TWO.replace("a  #", "z  #").replace("[a]", "[z]") + odd
    assert len(answer["steps"]) == 2 + len(fields)
