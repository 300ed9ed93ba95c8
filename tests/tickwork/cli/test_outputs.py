from tests.support.up import Up

JOB = r"""python3 -c '
from tickwork import sdk
sdk.output("report", "a=1\r\n\nEND\n\x1b[2J\n")
sdk.output("rows", 2)'"""


def test_an_output_of_several_lines_is_shown_and_reaches_the_next_run_whole(tmp_path):
    with Up(tmp_path) as up:
        up.api("PUT", "/projects/default/tasks/first", json={"command": JOB})
        show = {"command": 'printf %s "$TICKWORK_INPUT_REPORT" | od -An -tx1'}
        up.api("PUT", "/projects/default/tasks/next", json=show)

        first = up.command("run", "first", "--wait")
        following = up.command("run", "next", "--after", "1", "--wait")

    assert "Output report:\n  a=1\n  \n  END\n  \\x1b[2J\nOutput rows: 2\n" in first.stderr
    assert bytes.fromhex(following.stdout) == b"a=1\r\n\nEND\n\x1b[2J\n"
