import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tickwork.spec import steps, workflow_text, yaml_text

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
TEXT = st.text() | st.text(" \n\r\t#:-'\"a1.<=~\x85\u2028")


def test_values_are_read_as_yaml_1_2():
    text = "a: [no, on, 010, 1:30, 2030-01-31, ~, true]\n1: &b {c: 1, d: 2}\ne: {d: 3, <<: *b}"

    assert yaml_text.read(text).data == {
        "a": ["no", "on", 10, "1:30", "2030-01-31", None, True],
        "1": {"c": 1, "d": 2},
        "e": {"c": 1, "d": 3},
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(encoding):
    document = yaml_text.read("a: é\r\nb: |\r\n  x\r\n  y\r\n".encode(encoding))

    assert (document.data, document.line_of("b")) == ({"a": "é", "b": "x\ny\n"}, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "Line 3: 'a' is given on line 1"),
        ("a:\n\tb: 1", "Line 2: .*not tabs"),
        ("a: 'open\nb: 1\n", "Line 1: Not YAML"),
        ("a: 1\n---\nb: 2", "Line 2: .*single document"),
        ("a:\xa01\nb: 2", "Line 1: .*no-break space"),
        ("a: !custom x", "tag"),
        ("a: \0", "U\\+0000"),
        ('a: "\\ud800"', "surrogate"),
        ('a: "\\UFFFFFFFF"', "no character"),
        ("%YAML 1.1\n---\na: no", "1.2"),
        ("a: &a [*a]", "levels deep"),
        pytest.param("[" * 5000, "levels deep", id="nesting"),
        pytest.param(BOMB, "aliases", id="aliases"),
        pytest.param("9" * 5000, "too long", id="digits"),
        pytest.param("#" * (yaml_text.MAX_CHARACTERS + 1), "at most", id="size"),
    ],
)
def test_bad_yaml_is_refused_with_its_line(text, message):
    with pytest.raises(yaml_text.YamlError, match=message):
        yaml_text.read(text)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.dictionaries(
        TEXT, TEXT | st.lists(TEXT | st.floats(allow_nan=False), max_size=2), max_size=2
    )
)
def test_what_is_written_reads_back(data):
    assert yaml_text.read(yaml_text.write(data)).data == data


@pytest.mark.parametrize(
    ("second_step", "fault"),
    [
        ("name: b\n  comand: date", "Line 4: comand: Unknown field. Did you mean command?"),
        ("name: b\n  command: [x]", "Line 4: command: Input should be a valid string. Put it"),
        ("name: a\n  command: date", "Line 3: Two steps"),
        ("name: b\n  command: date\n  after: [x]", "Line 5: Step 'b': there is no step 'x'"),
        ("name: b\n  command: date\n  after: [b]", "Line 5: The steps form a cycle"),
        ("name: b\n  command: date\n  workdir: here", "Line 5: Step 'b': workdir"),
        ("name: b\n```", "Line 4: Not YAML: take out the lines of ```"),
        ("date", "Line 3: Give a list"),
    ],
)
def test_a_fault_in_a_workflow_names_its_line(second_step, fault):
    text = f"- name: a\n  command: date\n- {second_step}"

    [found] = workflow_text.read(text, lambda drafted: steps.problems(drafted, {})).faults

    assert str(found).startswith(fault)
