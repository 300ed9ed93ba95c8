"""Client commands send the admin's token to the port of `up`, so nothing else may ever have it."""

import signal

import pytest

from tests.support.up import Up
from tests.support.waiting import wait_until
from tests.tickwork.cli.commands import is_running
from tickwork.cli.errors import Failure
from tickwork.cli.server.address import Address


def test_the_port_stays_taken_while_there_is_no_web_role(tmp_path):
    with Up(tmp_path) as up:
        up.await_admin_link()
        address = Address.parse(up.url.removeprefix("http://"))
        web = [process for process in up.processes() if "web" in process.cmdline()]
        up.role.send(signal.SIGSTOP)  # So that it cannot restart the role yet.
        try:
            for process in web:
                process.kill()
            wait_until(lambda: not any(map(is_running, web)), "the web role's end")
            with pytest.raises(Failure, match="the port is in use"):
                address.require_free()
        finally:
            up.role.send(signal.SIGCONT)
        assert up.command("tasks").returncode == 0
