"""One HTTP request, which follows no redirect and uses no proxy."""

import ssl

import httpx

from tickwork.core.alerts.sender.outcome import Outcome, Undelivered, is_permanent_status
from tickwork.core.alerts.sender.send_request import SendRequest


def send(request: SendRequest, outcome: Outcome) -> None:
    # As a stream, so that the answer's body is never read.
    with httpx.stream(
        request.kind.upper(),
        request.url,
        headers={"User-Agent": "Tickwork", **request.headers},
        content=request.body,
        verify=ssl.create_default_context(),  # The system's authorities, with any private ones.
        timeout=None,  # The process has a deadline for the whole exchange.
        follow_redirects=False,
        trust_env=False,
    ) as response:
        if not response.is_success:
            status = response.status_code
            outcome.note_retry_after(response.headers.get("Retry-After"))
            advice = ", a redirect. Give the final URL" if response.is_redirect else ""
            words = f"The receiver answered {status}{advice}."
            raise Undelivered(words, is_permanent=is_permanent_status(status))
