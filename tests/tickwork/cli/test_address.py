import errno
import socket

import pytest

from tests.support.servers import free_port
from tickwork.cli.errors import BadInput, Failure
from tickwork.cli.server.address import Address


@pytest.mark.parametrize(
    ("bind", "host", "port"),
    [
        ("127.0.0.1:8000", "127.0.0.1", 8000),
        ("localhost:1", "localhost", 1),
        ("[::1]:65535", "::1", 65535),
    ],
)
def test_an_address_is_read_and_written_alike(bind, host, port):
    assert Address.parse(bind) == Address(host, port)
    assert str(Address(host, port)) == bind


@pytest.mark.parametrize(
    "bind",
    [
        "",
        "8000",
        ":8000",
        "host",
        "host:0",
        "host:65536",
        "host:http",
        "::1:80",
        "http://a:80",
        "a..b:80",
        "a b:80",
        "é:80",
        "x" * 64 + ":80",
    ],
)
def test_a_malformed_address_is_bad_input(bind):
    with pytest.raises(BadInput, match="--bind must be HOST:PORT"):
        Address.parse(bind)


def test_a_port_that_a_stopped_server_used_a_moment_ago_is_free():
    address = Address("127.0.0.1", free_port())
    with socket.create_server((address.host, address.port)) as server:
        with pytest.raises(Failure, match="the port is in use"):
            address.require_free()
        with socket.create_connection(server.getsockname()):
            server.accept()[0].close()

    address.require_free()


@pytest.mark.parametrize(
    ("error", "words", "status"),
    [
        (OSError(errno.EACCES, "Permission denied"), "this user may not use that port", 1),
        (OSError(errno.EADDRNOTAVAIL, "Cannot assign"), "not an address of this machine", 2),
        (socket.gaierror(socket.EAI_NONAME, "Unknown"), "not an address of this machine", 2),
    ],
)
def test_a_refusal_by_the_system_is_put_in_plain_words(monkeypatch, error, words, status):
    def refuse(*_):
        raise error

    # Which ports and addresses are refused depends on the machine and on the user.
    monkeypatch.setattr(socket.socket, "bind", refuse)

    with pytest.raises(Failure, match=words) as refusal:
        Address("127.0.0.1", 80).require_free()
    assert refusal.value.exit_status == status
