from ipaddress import ip_network

import pytest

from webui.http.addresses import client_address


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", "203.0.113.9", "192.0.2.1"),
        ("10.0.0.1", "203.0.113.9", "203.0.113.9"),
        ("10.0.0.1", "198.51.100.6, 203.0.113.9, 10.0.0.2", "203.0.113.9"),
        ("::ffff:10.0.0.1", "203.0.113.9:5000", "203.0.113.9"),
        ("10.0.0.1", "[2001:DB8::1]:5000", "2001:db8::1"),
        ("10.0.0.1", "fe80::1%<b>", "fe80::1"),
        ("10.0.0.1", "203.0.113.9, unknown", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
        ("", "203.0.113.9", ""),
    ],
)
def test_only_a_trusted_proxy_can_name_another_address(rf, settings, peer, forwarded, client):
    settings.TICKWORK_TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]

    assert client_address(rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)) == client
