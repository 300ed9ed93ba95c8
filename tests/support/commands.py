"""The real commands and client. Their requests go to Django's test client, with no socket."""

import io
import json
import sys
from functools import cache

import httpx
import pytest
import typer.main
from asgiref.sync import async_to_sync
from django.test import Client

from tickwork.cli.main import main
from tickwork.core.accounts import tokens
from webui.api.tokens import route_of

# Typer builds every command again for each call, and httpx loads every root certificate.
_build_commands = cache(typer.main.get_command)
_start_transport = httpx.HTTPTransport.__init__


def _start_without_certificates(transport, **options):
    _start_transport(transport, **options | {"verify": False})


class Commands:
    """`routes` gathers those that have answered a command with a success."""

    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self.routes = set()
        monkeypatch.setenv("TICKWORK_URL", "http://localhost")
        monkeypatch.setenv("TICKWORK_TOKEN", tokens.create_for_superuser("deploy"))
        monkeypatch.setattr(typer.main, "get_command", _build_commands)
        monkeypatch.setattr(httpx.HTTPTransport, "__init__", _start_without_certificates)
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", self._answer)

    def __call__(self, *arguments, status=0, stdin=""):
        """Return stdout; for a command that is to fail, stderr. `stdin` may be an open file."""
        if isinstance(stdin, str):
            stdin = stdin.encode()
        if isinstance(stdin, bytes):
            stdin = io.TextIOWrapper(io.BytesIO(stdin))
        self._monkeypatch.setattr(sys, "argv", ["tickwork", *map(str, arguments)])
        self._monkeypatch.setattr(sys, "stdin", stdin)
        with pytest.raises(SystemExit) as ending:
            main()
        self.out, self.err = self._capsys.readouterr()
        assert (ending.value.code or 0) == status, self.err
        return self.err if status else self.out

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))

    def _answer(self, request):
        path, headers = request.url.raw_path.decode(), dict(request.headers)
        kind = headers.pop("content-type", "application/octet-stream")
        response = Client().generic(request.method, path, request.read(), kind, headers=headers)
        if response.status_code < 300:
            self.routes.add(route_of(request.method, response.resolver_match.route))
        content = async_to_sync(_whole)(response) if response.streaming else response.content
        return httpx.Response(response.status_code, content=content)


async def _whole(response):
    return b"".join([part async for part in response.streaming_content])
