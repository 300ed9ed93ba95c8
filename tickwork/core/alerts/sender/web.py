"""One HTTP request, which follows no redirect."""

import socket
import ssl

import httpx

from tickwork.core.alerts.sender import proxying
from tickwork.core.alerts.sender.outcome import Outcome, Undelivered, is_permanent_status
from tickwork.core.alerts.sender.send_request import SendRequest


def send(request: SendRequest, outcome: Outcome) -> None:
    url = httpx.URL(request.url)
    with (
        proxying.routed(request, url.scheme, url.raw_host.decode(), url.port, socket) as forwarding,
        # As a stream, so that the answer's body is never read.
        httpx.stream(
            request.kind.upper(),
            url,
            headers={"User-Agent": "Tickwork", **request.headers},
            content=request.body,
            proxy=httpx.Proxy(forwarding.url, headers=forwarding.headers) if forwarding else None,
            verify=ssl.create_default_context(),  # The system's authorities, with any private ones.
            timeout=None,  # The process has a deadline for the whole exchange.
            follow_redirects=False,
            trust_env=False,
        ) as response,
    ):
        if not response.is_success:
            status = response.status_code
            outcome.note_retry_after(response.headers.get("Retry-After"))
            if forwarding:
                forwarding.check(status)
            advice = ", a redirect. Give the final URL" if response.is_redirect else ""
            words = f"The receiver answered {status}{advice}."
            raise Undelivered(words, is_permanent=is_permanent_status(status))
