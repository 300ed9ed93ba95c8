"""The types of what ASGI and Django's middleware pass around."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from django.http import HttpRequest, HttpResponseBase

Scope = dict[str, Any]
Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
# Each library has its own types for the three arguments.
Application = Callable[[Any, Any, Any], Awaitable[None]]

Handler = Callable[[HttpRequest], HttpResponseBase]
