"""What each target of an Apprise URL answered. Apprise reports only whether all took the message.

Its plugins ask `is_delivered` before they send to a target, and call `mark_delivered` after. The
answers in between are that target's. The process has one request, so the libraries stay patched.
"""

import smtplib
from collections.abc import Callable
from typing import Any

import requests

from tickwork.core.alerts.sender import faults
from tickwork.core.alerts.sender.outcome import (
    Outcome,
    Undelivered,
    is_permanent_reply,
    is_permanent_status,
    target_key,
)

# Slack's Web API gives these with the status 200.
_PERMANENT_SLACK_ERRORS = (
    "account_inactive",
    "channel_not_found",
    "invalid_auth",
    "is_archived",
    "missing_scope",
    "not_authed",
    "not_in_channel",
    "token_revoked",
)
_START_MAIL_INPUT = 354


class Targets:
    def __init__(self, service: Any, outcome: Outcome) -> None:
        self._name, self._outcome = service.service_name, outcome
        self._piece = 0
        self._current = ""
        self._was_accepted = False  # Since sending to the current target began.
        self._failures: dict[str, Undelivered] = {}
        service.is_delivered, service.mark_delivered = self._is_settled, self._mark
        self._watch_http()
        self._watch_smtp()

    def send(self, notify: Callable[[], object]) -> None:
        """Return once each target has the message, or has refused it for good."""
        first_piece = self._piece
        while not notify():
            failures, self._failures = self._failures, {}
            for key, failure in failures.items():
                if failure.is_permanent:
                    self._outcome.settled[key] = str(failure)
            if temporary := [each for each in failures.values() if not each.is_permanent]:
                raise temporary[0]
            if not failures:
                raise Undelivered(f"{self._name} could not be reached, or refused the message.")
            self._piece = first_piece  # Again, as a plugin may stop at the first refusal.

    def _key(self, target: object) -> str:
        return target_key((self._piece, None if _is_whole_piece(target) else target))

    def _is_settled(self, target: object, per_message: bool = False) -> bool:
        self._piece += _is_whole_piece(target)
        self._failures.pop(self._key(object()), None)  # The plugin has got past its login.
        self._current, self._was_accepted = self._key(target), False
        return self._current in self._outcome.settled

    def _mark(self, target: object, per_message: bool = False) -> None:
        self._failures.pop(self._key(target), None)
        if self._was_accepted:
            self._outcome.settled.setdefault(self._key(target), "")

    def _fail(self, answer: object, *, is_permanent: bool) -> None:
        words = f"{self._name} answered {answer}."
        self._failures[self._current] = Undelivered(words, is_permanent=is_permanent)

    def _watch_http(self) -> None:
        send = requests.Session.send

        def watched(session: requests.Session, request: Any, **options: Any) -> requests.Response:
            try:
                response = send(session, request, **options)
            except requests.RequestException as error:
                self._failures[self._current] = Undelivered(faults.explain(error))
                raise
            self._note_response(response)
            return response

        requests.Session.send = watched  # type: ignore[assignment, method-assign]

    def _note_response(self, response: requests.Response) -> None:
        if (status := response.status_code) >= 300:
            self._fail(status, is_permanent=is_permanent_status(status))
            self._outcome.note_retry_after(response.headers.get("Retry-After"))
            return
        self._was_accepted = True
        self._failures.pop(self._current, None)
        for error in _PERMANENT_SLACK_ERRORS if self._name == "Slack" else ():
            if f'"{error}"' in response.text and not response.json().get("ok"):
                self._fail(error, is_permanent=True)

    def _watch_smtp(self) -> None:
        getreply = smtplib.SMTP.getreply

        def watched(server: smtplib.SMTP) -> tuple[int, bytes]:
            code, words = getreply(server)
            self._was_accepted = code < 400
            if code >= 400:
                self._fail(code, is_permanent=is_permanent_reply(code))
            elif code == _START_MAIL_INPUT and (failure := self._failures.get(self._current)):
                failure.is_permanent = True  # A Cc was put off. Another try would repeat the rest.
            return code, words

        smtplib.SMTP.getreply = watched  # type: ignore[assignment, method-assign]


def _is_whole_piece(target: object) -> bool:
    """Apprise asks with a bare object before each piece of a message, ahead of its targets."""
    return type(target) is object
