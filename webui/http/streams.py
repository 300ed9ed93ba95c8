"""Answers that are too large to hold in memory."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse

PLAIN_TEXT = "text/plain; charset=utf-8"


def streamed(parts: Iterator[str] | Iterator[bytes], content_type: str) -> StreamingHttpResponse:
    """Fetch each part when the client has taken the last one.

    Under ASGI, Django reads a plain iterator to its end before it sends anything.
    """

    async def one_by_one() -> AsyncIterator[str | bytes]:
        while (part := await sync_to_async(lambda: next(parts, None))()) is not None:
            yield part

    return StreamingHttpResponse(one_by_one(), content_type=content_type)
