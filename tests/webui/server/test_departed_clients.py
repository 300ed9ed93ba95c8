import asyncio
from unittest.mock import AsyncMock

from django.urls import path
from gunicorn.asgi.websocket import WebSocketDisconnected

from settings.asgi import SOCKETS
from webui.http import sockets


def test_an_answer_to_a_socket_whose_page_has_just_left_is_no_error(monkeypatch):
    tried = []

    async def send(message):
        tried.append(message["text"])
        raise WebSocketDisconnected("WebSocket closed")

    async def consumer(scope, receive, send):
        for text in ("first", "second"):
            await send({"type": "websocket.send", "text": text})

    admitted = sockets._Admitted(path("", consumer, name=SOCKETS[0].name))
    monkeypatch.setattr(sockets._checks, "submit", AsyncMock(return_value=True))

    asyncio.run(admitted({"cookies": {}, "url_route": {"kwargs": {}}}, None, send))

    assert tried == ["first"]
