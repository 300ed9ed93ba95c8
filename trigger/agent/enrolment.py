"""Which credential the agent uses, and trading a join token for one."""

from __future__ import annotations

import base64
import fcntl
import os
from argparse import Namespace
from pathlib import Path

from tickwork.common.decoding import NotText, decode
from tickwork.common.errors import Forbidden, Invalid, Outage, TickworkError
from tickwork.protocol import AccessEnded
from trigger.agent import credentials
from trigger.agent.credentials import Credential
from trigger.agent.handover import Handover
from trigger.remote.gateway import RemoteGateway, enrol
from trigger.remote.server import Server


class Enrolment:
    def __init__(self, flags: Namespace, folder: Path, handover: Handover) -> None:
        self._name: str = flags.name
        self._handover = handover
        self._joined, self._pending = folder / credentials.JOINED, folder / credentials.PENDING
        known = credentials.read(self._joined) or credentials.read(self._pending)
        if not (url := flags.url or (known and known.url)):
            raise Invalid(
                {"--url": "Give the console's address, such as https://cron.example.com."}
            )
        self.server = Server(url, flags.ca_file, flags.allow_http)

    def credential(self) -> str:
        """An agent that has joined asks nothing here, so it adopts its runs in an outage too."""
        joined = credentials.read(self._joined)
        if joined and joined.url == self.server.url:
            return joined.secret
        if not joined:
            return self._join()
        if self._has_token:  # It may be another installation, which must not see the credential.
            try:
                return self._join()
            except Forbidden as refusal:
                advice = f"If {joined.url} has moved there, leave the token out."
                raise Forbidden(f"{refusal} {advice}") from None
        self.server.check()
        RemoteGateway(self.server, joined.secret).now()
        credentials.write(self._joined, joined._replace(url=self.server.url))
        return joined.secret

    def replacement(self, ended: AccessEnded) -> str:
        """For a start at which the credential no longer counts."""
        if not (self._has_token or self._pending.exists()):
            raise ended
        try:
            return self._join()
        except (Forbidden, Invalid) as refusal:
            if not self._has_token:
                raise ended from None
            raise Forbidden(f"{ended} It cannot join again: {refusal}") from None

    @property
    def _has_token(self) -> bool:
        return bool(self._handover.join_token or self._handover.join_token_file)

    def _join(self) -> str:
        folder = self._joined.parent
        if not (self._has_token or self._pending.exists()):
            raise self._needs_token()
        token = self._token()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / "credential.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            pending = credentials.read(self._pending)
            credential = Credential(self.server.url, pending.secret if pending else _new_secret())
            credentials.write(self._pending, credential)
            try:
                enrol(self.server, token, self._name, credential.secret)
            except Outage:
                raise  # It may have been enrolled, and the next start finds out.
            except TickworkError as refusal:
                self._pending.unlink()
                if token or isinstance(refusal, AccessEnded):
                    raise Forbidden(str(refusal)) from None
                raise self._needs_token() from None
            self._pending.replace(self._joined)
        return credential.secret

    def _token(self) -> str:
        """A file is read only now, so that it may be deleted once it has served."""
        if not (path := self._handover.join_token_file):
            return self._handover.join_token
        try:
            with Path(path).open("rb") as file:
                token = decode(file.read(credentials.LONGEST_TOKEN)).strip()
        except OSError as error:
            raise Invalid({"--join-token-file": f"Cannot read {path}: {error.strerror}."}) from None
        except NotText:
            token = ""
        if len(token.split()) != 1:
            raise Invalid({"--join-token-file": f"{path} must hold the token, and nothing else."})
        return token

    def _needs_token(self) -> Invalid:
        why = f"The agent {self._name} has not joined. `tickwork nodes join-token` makes a token."
        return Invalid({"--join-token": why})


def _new_secret() -> str:
    return "twa_" + base64.urlsafe_b64encode(os.urandom(32)).decode().rstrip("=")
