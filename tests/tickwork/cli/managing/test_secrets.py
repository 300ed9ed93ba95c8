"""Secrets, and channels' URLs, come from a prompt, a file or a pipe."""

import signal
import termios
import threading
from pathlib import Path

import pytest

from tests.tickwork.cli.managing.terminal import keyboard
from tickwork.core.definitions import secrets
from tickwork.core.models import Channel, Secret

KEY = "-----BEGIN KEY-----\nc2VjcmV0IGtleQ==\n-----END KEY-----\n"


def stored(project):
    return secrets.reveal(project.pk, ["KEY"])["KEY"]


def test_a_value_is_what_was_meant_however_its_file_was_saved(cli, project):
    for saved, meant in [
        ("hunter2", "hunter2"),
        ("hunter3\n", "hunter3"),
        ("\ufeffhunter4\r\n\r\n", "hunter4"),
        (" größer als \n", " größer als "),
        (KEY, KEY),
        (KEY.replace("\n", "\r\n"), KEY),
    ]:
        Path("value").write_bytes(saved.encode())
        cli("secrets", "set", "KEY", "--file", "value")
        assert stored(project) == meant
        cli("secrets", "set", "KEY", "--exact", stdin=saved)
        assert stored(project) == saved.removeprefix("\ufeff")
        cli("secrets", "set", "KEY", stdin=saved)
        assert stored(project) == meant


def test_a_bad_value_leaves_the_old_one(cli, project):
    cli("secrets", "set", "KEY", stdin="hunter2")

    for given, problem in [
        ("", "empty"),
        ("\r\n", "empty"),
        ("short\n", "6 characters"),
        ("hunter3".encode("utf-16"), "not UTF-8"),
        ("x" * 20_000, "16"),
        ("x" * 100_000, "too long"),
    ]:
        assert problem in cli("secrets", "set", "KEY", stdin=given, status=2)
    assert stored(project) == "hunter2"


def test_a_secret_in_an_argument_is_neither_sent_nor_repeated(cli):
    url = "https://receiver.invalid/hunter2"
    for arguments in [
        ["secrets", "set", "KEY", "hunter2"],
        ["secrets", "set", "KEY=hunter2"],
        ["secrets", "set", "KEY", "--value=hunter2"],
        ["secrets", "set", "KEY", "--file", "hunter2"],
        ["channels", "create", "ops", url],
        ["channels", "create", url],
        ["channels", "create", "ops", "--url", url],
        ["channels", "create", "ops", "--url-file", url],
        ["channels", "edit", "ops", "--new-url", url],
    ]:
        assert "hunter2" not in cli(*arguments, stdin=url, status=2)
    assert not Secret.objects.exists()
    assert not Channel.objects.exists()


def test_the_prompt_hides_what_is_typed(cli, project):
    with keyboard("hunterX\x7f2\n", hidden=True) as terminal:
        cli("secrets", "set", "KEY", stdin=terminal)

    assert stored(project) == "hunter2"
    assert "not shown" in cli.err


def test_the_prompt_hides_again_after_ctrl_z(cli, project):
    def suspend_and_continue(terminal):
        modes = termios.tcgetattr(terminal)
        modes[3] |= termios.ECHO
        termios.tcsetattr(terminal, termios.TCSANOW, modes)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGCONT)

    with keyboard("hunter2\n", hidden=True, first=suspend_and_continue) as terminal:
        cli("secrets", "set", "KEY", stdin=terminal)

    assert stored(project) == "hunter2"


@pytest.mark.parametrize(
    ("keys", "status"),
    [(KEY, 2), ("first line\nsecond", 2), ("x" * 5000 + "\n", 2), ("\x04", 1)],
    ids=["lines", "unended", "long", "ctrl-d"],
)
def test_the_prompt_stores_no_part_of_a_value(cli, keys, status):
    with keyboard(keys, hidden=True) as terminal:
        cli("secrets", "set", "KEY", stdin=terminal, status=status)

    assert not Secret.objects.exists()


def test_a_channel_is_edited_in_part_and_its_url_is_never_shown(cli, receiver):
    flags = ["--event=failed", "--tag=db", "--remind-every=1h"]
    assert "whsec_" in cli("channels", "create", "ops", *flags, stdin=f"{receiver.url}\r\n")
    assert "already" in cli("channels", "create", "ops", stdin=receiver.url, status=1)

    edited = cli.json("channels", "edit", "ops", "--event=late", "--clear=remind-every")
    cli("channels", "test", "ops")
    moved = cli.json("channels", "edit", "ops", "--new-url", stdin=f"{receiver.url}-2\n")
    receiver.status = 500

    assert "500" in cli("channels", "test", "ops", status=1)
    for channel in (edited, moved):
        assert (channel["events"], channel["tags"]) == (["late"], ["db"])
        assert channel["remind_every"] is channel["secret"] is None
    assert [each.path for each in receiver.requests] == ["/hook/s3cret-path", "/hook/s3cret-path-2"]
    assert "s3cret" not in cli("channels") + cli("channels", "show", "ops", "--json")
