import pytest

from tickwork.cli.errors import BadInput, Failure, one_line_errors


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (Failure("It broke."), 1, "Error: It broke.\n"),
        (BadInput("Two\n  lines."), 2, "Error: Two lines.\n"),
        (OSError(28, "No space left", "/data"), 1, "Error: No space left: /data\n"),
    ],
)
def test_an_error_is_one_line_and_an_exit_status(capsys, error, status, line):
    with pytest.raises(SystemExit) as ending, one_line_errors():
        raise error

    assert ending.value.code == status
    assert capsys.readouterr() == ("", line)


def test_a_bug_is_one_line_that_says_where(capsys):
    with pytest.raises(SystemExit) as ending, one_line_errors():
        raise KeyError("x")

    assert ending.value.code == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"Error: Unexpected KeyError at {__file__}:")
