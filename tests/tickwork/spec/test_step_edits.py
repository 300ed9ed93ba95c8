"""Edits of steps, as they come out in the text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickwork.spec import step_edits, workflow_text, yaml_edits

BLOCKS = """\
# Nightly.
-   name: "a"   # first
    command: |
        echo one
        # no comment
    env: &env {ZIP: 01234}

# About b.
-   &base
    name: b
    retries: 0x2
    after:
      - a  # why
    command: 'date'

-   <<: *base
    name: c
    env: *env
    timeout:
# The end.
"""
FLOWS = """\
- {name: a, command: date}  # one
- {name: b, after: [a], command: date}
"""
JSON = '[\n  {"name": "a", "command": "x"},  # one\n  {"name": "b", "after": ["a"]}\n]\n'
INLINE_ANCHOR = "- <<: &usual {retries: 2}\n  name: a\n- command: x\n  <<: [*usual]\n  name: b\n"


def edited(text, change):
    steps = change(workflow_text.document_of(text).data or [])
    return yaml_edits.rewrite(text, steps, workflow_text.document_of)


def setting(index, **fields):
    def change(steps):
        step = {name: value for name, value in (steps[index] | fields).items() if value != ...}
        return step_edits.replace(steps, index, step)

    return change


@pytest.mark.parametrize(
    ("text", "change", "was", "becomes"),
    [
        (BLOCKS, lambda steps: steps, "", ""),
        (BLOCKS, setting(0, name="z"), '"a"   #', '"z"   #'),
        (BLOCKS, setting(2, timeout="5m"), "timeout:\n", "timeout: 5m\n"),
        (BLOCKS, setting(2, retries=3), "timeout:\n", "timeout:\n    retries: 3\n"),
        (BLOCKS, setting(0, command="x"), "|\n        echo one\n        # no comment", "x"),
        (
            BLOCKS,
            lambda steps: step_edits.add(steps, "c"),
            "timeout:\n",
            "timeout:\n\n- name: step-4\n  after: [c]\n",
        ),
        (FLOWS, setting(1, command="a\nb"), "[a], command: date", '[a], command: "a\\nb"'),
        (FLOWS, lambda steps: step_edits.connect(steps, 1, "c"), "[a]", "[a, c]"),
        (FLOWS, lambda steps: step_edits.disconnect(steps, 1, "a"), " after: [a],", ""),
        (FLOWS, lambda s: step_edits.add(s, None), "date}\n", "date}\n- {name: step-3}\n"),
        (JSON, setting(0, command="it's"), '"x"', '"it\'s"'),
        (INLINE_ANCHOR, setting(1, command=...), "command: x\n  <<", "<<"),
        ("- name: a  # c\n", setting(0, command="x\ny"), "c\n", "c\n  command: |-\n    x\n    y\n"),
        ("# Empty.\n", lambda steps: step_edits.add(steps, None), "\n", "\n- name: step-1\n"),
    ],
)
def test_an_edit_changes_only_its_own_characters(text, change, was, becomes):
    assert edited(text, change) == text.replace(was, becomes, 1)


def test_steps_that_shared_a_value_keep_it():
    text = edited(BLOCKS, setting(1, command="other"))
    assert "command: 'other'\n\n-   <<: *base\n" in text
    assert "timeout:\n    command: date\n" in text

    text = edited(BLOCKS, lambda steps: step_edits.remove(steps, 0))
    assert text.startswith("# Nightly.\n# About b.\n-   &base\n")
    assert "<<: *base\n    name: c\n    env:\n      ZIP: '01234'\n" in text


def test_all_that_names_a_step_follows_its_rename():
    text = """\
- {name: x.y, command: list}
- name: b
  after: &both [x.y, other]
  for_each: x.y.items
  command: cp "$TICKWORK_INPUTS"/x.y/$TICKWORK_INPUT_X_Y__FILE x.yz
  if:
    x.y.mode: full  # kept
    any: [{"x.y.rows": {greater: 1.10}}, {other.text: x.yz}]
- {name: c, after: *both, approval: {message: "${x.y.n} $${x.yz.n}"}}
"""

    def rename(steps):
        return setting(0, name="new")(step_edits.follow_rename(steps, "x.y", "new", ()))

    expected = text.replace("x.yz", "!").replace("x.y", "new").replace("X_Y", "NEW")
    assert edited(text, rename) == expected.replace("!", "x.yz")


def test_an_edit_that_would_come_out_wrong_is_refused():
    with pytest.raises(yaml_edits.NotRewritable):
        edited("[name: a]\n", setting(0, command="date"))


TEXTS = st.text(" \n#:-'\"a1,[{&*|é", min_size=1, max_size=6)
VALUES = TEXTS | st.lists(TEXTS, max_size=2) | st.dictionaries(TEXTS, TEXTS, max_size=2)
FIELDS = st.sampled_from(["command", "env", "after", "retries", "timeout", "name", "other"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from([BLOCKS, FLOWS, JSON, INLINE_ANCHOR]), st.data())
def test_any_series_of_edits_reads_back(text, data):
    for _ in range(3):
        steps = workflow_text.document_of(text).data or []
        wanted = step_edits.add(steps, None)
        if steps and (kind := data.draw(st.integers(0, 4))):
            index = data.draw(st.integers(0, len(steps) - 1))
            fields = {data.draw(FIELDS): data.draw(VALUES) if kind > 2 else ...}
            wanted = (
                setting(index, **fields)(steps) if kind > 1 else step_edits.remove(steps, index)
            )

        text = yaml_edits.rewrite(text, wanted, workflow_text.document_of)

        assert (workflow_text.document_of(text).data or []) == wanted
