import os

import pytest

from trigger.runner.masking.masker import Masker
from trigger.runner.outputs import MAX_BYTES, OutputsRefused, take_outputs

TEXT = "rows=3\n\nfile-name= é=😀 \nempty=\nlist<<END\n a\n\nb \nEND\nrows=7\n"
OUTPUTS = {"rows": "7", "file-name": " é=😀 ", "empty": "", "list": " a\n\nb "}
LARGEST = "a=" + "x" * (MAX_BYTES - 2)


def take(tmp_path, data, secrets=()):
    (tmp_path / "output").write_bytes(data)
    return take_outputs(str(tmp_path / "output"), Masker(secrets))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_any_common_encoding_is_read_even_if_appended_twice(tmp_path, newline, mark, encoding):
    data = (mark + TEXT.replace("\n", newline)).encode(encoding)
    assert take(tmp_path, data) == take(tmp_path, data * 2) == OUTPUTS


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (b"a<<END\nEND", ""),
        (b"a<<END\n\nEND\n", ""),
        (b"a<<END\n\nx\n\nEND\n", "\nx\n"),
        (b"a<<END\nb=1\nc<<EOF\n END\nENDS\nEOF\nEND\n", "b=1\nc<<EOF\n END\nENDS\nEOF"),
        (b"a=1<<END\n", "1<<END"),
        (b"a<<q8+/Zw==\nx\nq8+/Zw==\n", "x"),
        (b"a<< END \nx\nEND \n", "x"),
        (b"a<<END\r\nx\ny\r\nEND\r\n", "x\ny"),
        (b"a<<END\nx\r\ny\nEND\n", "x\r\ny"),
        (b"a=1\na<<END\n2\nEND\n", "2"),
    ],
)
def test_a_value_may_have_several_lines(tmp_path, data, value):
    assert take(tmp_path, data) == {"a": value}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_limit_is_exact(tmp_path, encoding):
    assert take(tmp_path, LARGEST.encode(encoding)) == {"a": LARGEST[2:]}
    with pytest.raises(OutputsRefused, match="exceed 4 KiB"):
        take(tmp_path, (LARGEST + "x").encode(encoding))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"a=1\nsecond line\n", "line 2 is not NAME=value"),
        (b"=1", "line 1"),
        (b"a b=1", "line 1"),
        (b"a=\0", "line 1"),
        (b"a" * 65 + b"=1", "line 1"),
        (b"a=\xe9", "not text in UTF-8"),
        (b"a-b=1\nA_B=2", "a-b and A_B would be the same variable"),
        (b"url=db://me:hunter2@host", "value of a secret"),
        (b"hunter2=1\nHUNTER2=2", "value of a secret"),
        (b"a=x\r\nb=y", "value of a secret"),
        (b"a<<END\nx\nb=y\nEND", "value of a secret"),
        (b"a=1\nnotes<<END\ntext", "value of notes is not closed by 'END'"),
        (b"notes<<END\nno newlineEND\n", "value of notes is not closed"),
        (b"notes<<'END'\ntext\nEND\n", "value of notes is not closed by \"'END'\""),
        (b"notes<< \ntext\n\n", "value of notes is not closed"),
        (b"notes<<\ntext\n", "line 1 is not NAME=value or NAME<<END"),
        (b"a<<END\n\0\nEND", "value of a holds a NUL character, in line 2"),
        (b"a<<END\n1\nEND\nEND", "line 4"),
        (b"a-b=1\nA_B<<END\nEND", "a-b and A_B would be the same variable"),
    ],
)
def test_a_bad_file_is_refused_with_its_fault(tmp_path, data, reason):
    with pytest.raises(OutputsRefused, match=reason):
        take(tmp_path, data, secrets=["hunter2", "x\nb=y"])


def test_a_task_publishes_from_any_folder_and_the_next_starts_with_nothing(node):
    ended = node.run('echo a=1 >> "$TICKWORK_OUTPUT"; cd /; echo b=2 >> "$TICKWORK_OUTPUT"')
    assert (ended.outputs, ended.outputs_error) == ({"a": "1", "b": "2"}, "")
    ended = node.run("true")
    assert (ended.outputs, ended.outputs_error) == ({}, "")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ('echo a=1 > "$SHARED/other"; ln -s "$SHARED/other"', "plain file"),
        ("ln -s missing", "plain file"),
        ("echo a=1 > other; ln other", "plain file"),
        ("mkfifo", "plain file"),
        ("mkdir", "plain file"),
        ("truncate -s 100G", "exceed 4 KiB"),
        ("echo a=hunter2 >", "value of a secret"),
    ],
)
def test_a_refusal_is_reported_and_ends_the_log(node, command, reason):
    ended = node.run(f'printf done; {command} "$TICKWORK_OUTPUT"', masked=["hunter2"])
    assert (ended.exit_code, ended.outputs) == (0, {})
    assert reason in ended.outputs_error
    notice = f"[tickwork] The outputs are refused: {ended.outputs_error}."
    assert node.log(ended.token) == f"done\n{notice}\n"


def test_a_file_that_the_tasks_user_could_not_read_is_not_published(node):
    private = node.shared / "private"
    private.write_text("a=1\n")
    private.chmod(0)
    ended = node.run('mv "$SHARED/private" "$TICKWORK_OUTPUT"')
    assert ended.outputs == {}
    assert ("task's user" if os.geteuid() == 0 else "Permission denied") in ended.outputs_error


def test_the_sdk_publishes_and_refuses_what_no_variable_can_hold(node):
    job = """
from tickwork import sdk
sdk.output("rows", 7)
sdk.output("city", "Zürich")
for name, value in [("a", "\\0"), ("a=b", 1), ("", 1)]:
    try:
        sdk.output(name, value)
    except ValueError:
        print("refused")
"""
    ended = node.run(script=node.script("job.py", job))
    assert ended.outputs == {"rows": "7", "city": "Zürich"}
    assert node.log(ended.token) == "refused\n" * 3
