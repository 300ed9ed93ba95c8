"""A wrapped line does what the plain one did, whatever becomes of its pings."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress

import pytest

from tests.support.waiting import wait_until
from tickwork.schedules.crontab import read_crontab, wrapping
from tickwork.schedules.crontab.entries import BadLine

COMMANDS = [
    r"printf '\%s\n\n' 100\% 'a\\b' \' ; echo err >&2; exit 3",
    r"read a; read b; echo $b $a $0 $#%it's%90\% full",
    "echo 'a b' # it's a comment",
    "echo first; (/bin/sleep 0.1; echo later) &",
    "printf 'no newline 7'; kill -0 $$",
    "echo é! $_o$c$_r; echo '*  ?'",
    r"printf '1:\0\34'",
]


@pytest.fixture
def run():
    groups = []

    def as_cron_does(line, path):
        """With one pipe for all output, which it reads to its end."""
        (job,) = read_crontab(line.replace(": tickwork;", ":;")).jobs  # Or it would be unwrapped.
        shell = subprocess.Popen(
            ["/bin/sh", "-c", job.command],
            env={"PATH": str(path), "SHELL": "/bin/sh"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        groups.append(shell.pid)
        mail, _ = shell.communicate((job.stdin or "").encode(), timeout=20)  # curl waits longer.
        return shell.returncode, mail

    yield as_cron_does
    for group in groups:  # Their pings are still being tried.
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


@pytest.mark.parametrize("has_curl", [True, False])
@pytest.mark.parametrize("command", COMMANDS)
def test_output_and_exit_code_stay_while_tickwork_hangs(command, has_curl, run, tmp_path):
    if has_curl:
        (tmp_path / "curl").symlink_to(shutil.which("curl"))
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/ping"
        line = f"* * * * * {command}"

        assert run(wrapping.wrap(line, url, system=False), tmp_path) == run(line, tmp_path)


@pytest.mark.parametrize("lines", [0, 15_000, 1_500_000])
def test_the_start_and_the_end_of_the_output_are_sent_and_all_of_it_is_mailed(lines, run, tmp_path):
    (curl := tmp_path / "curl").write_text(
        '#!/bin/sh\nfor url; do :; done; end=${url##*/}; { echo "${url##*=}"; /bin/cat; } >"$0$$"\n'
        '/bin/mv "$0$$" "$0.${end%%\\?*}"\n'
    )
    curl.chmod(0o755)
    line = f"* * * * * /usr/bin/seq {lines}; echo error: the disk is full >&2; exit 3"

    code, mail = run(wrapping.wrap(line, "http://a/ping", system=False), tmp_path)

    assert (code, mail) == run(line, tmp_path)
    wait_until((sent := tmp_path / "curl.3").exists, "its ping")
    kept = mail[:50_000] + mail[50_000:][-50_000:]
    assert sent.read_bytes() + b"\n" == b"%d\n%s" % (len(mail), kept)


def test_a_ping_that_meets_a_restart_is_sent_again(run, tmp_path):
    curl = tmp_path / "curl"
    curl.write_text(f'#!/bin/sh\n{shutil.which("curl")} "$@"; c=$?; echo $c >>"$0.$c"; exit $c')
    curl.chmod(0o755)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.getsockname()[1]}/ping"
        run(wrapping.wrap("@daily echo done", url, system=False), tmp_path)
        refused = tmp_path / "curl.7"
        wait_until(lambda: refused.exists() and refused.read_text().count("7") > 1, "two refusals")

        server.listen()
        server.settimeout(60)
        with server.accept()[0] as one, server.accept()[0] as other:
            requests = sorted(each.recv(1000).partition(b"?")[0] for each in (one, other))

    assert requests == [b"POST /ping/0", b"POST /ping/start"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("start", ["@daily\troot  ", "-5 4 * * * www-data -n "])
def test_a_wrapped_line_reads_as_the_plain_one_and_is_wrapped_once(start, command):
    line = start + command
    wrapped = wrapping.wrap(line, "http://a/1", system=True)

    assert wrapped.startswith(f"{start}/bin/sh")
    assert read_crontab(wrapped, system=True) == read_crontab(line, system=True)
    assert wrapping.wrap(wrapped, "http://a/2", system=True) == wrapped.replace("a/1", "a/2")


def test_a_line_that_is_too_long_or_was_edited_is_named():
    with pytest.raises(BadLine, match="too long for cron"):
        wrapping.wrap("@daily " + "é" * 400, "http://a", system=False)
    edited = wrapping.wrap("@daily backup", "http://a", system=False) + " >/dev/null"
    assert "wrapper was edited" in read_crontab(edited).errors[0].message
