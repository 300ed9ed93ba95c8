"""What to type on a machine so that it joins, for the API and the console alike."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from django.http import HttpRequest

from tickwork.core.models import JoinToken
from webui.http.addresses import is_loopback, own_address

_USE_HTTPS = "put an HTTPS proxy in front of Tickwork, and set TICKWORK_PUBLIC_URL to its address"


class JoinLines(NamedTuple):
    commands: list[str]
    advice: str  # What stands in their way on another machine; empty if nothing does.


def of(request: HttpRequest, token: JoinToken, secret: str, users: Iterable[str] = ()) -> JoinLines:
    url = own_address(request)
    start = ["python3", "agent.pyz", "--url", url, "--join-token", secret]
    if token.node_name:
        start += ["--name", token.node_name]
    for user in users:
        start += ["--allow-user", user]
    advice = ""
    if is_loopback(url):
        port = urlsplit(url).port or (443 if url.startswith("https:") else 80)
        advice = (
            f"Only Tickwork's own machine reaches {url}. For another, {_USE_HTTPS}. To try it "
            f"first, run the lines through a tunnel: ssh -R {port}:localhost:{port} OTHER-MACHINE"
        )
    elif url.startswith("http:"):
        start.append("--allow-http")
        advice = (
            "This is plain HTTP: anyone on the network can read your secrets, and run commands on "
            f"that machine. Unless you trust the network, {_USE_HTTPS}."
        )
    return JoinLines([shlex.join(["curl", "-fsSO", f"{url}/agent.pyz"]), shlex.join(start)], advice)
