"""Answers that are too large to hold in memory, or are to be saved as files."""

from collections.abc import AsyncIterator, Iterator
from itertools import chain

from asgiref.sync import sync_to_async
from django.http import HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

PLAIN_TEXT = "text/plain; charset=utf-8"
CSV = "text/csv; charset=utf-8"


def streamed(parts: Iterator[str] | Iterator[bytes], content_type: str) -> StreamingHttpResponse:
    """Fetch each part when the client has taken the last one.

    Under ASGI, Django reads a plain iterator to its end before it sends anything.
    """

    async def one_by_one() -> AsyncIterator[str | bytes]:
        while (part := await sync_to_async(lambda: next(parts, None))()) is not None:
            yield part

    return StreamingHttpResponse(one_by_one(), content_type=content_type)


def stored_file(parts: Iterator[bytes], name: str) -> StreamingHttpResponse:
    first = next(parts, b"")  # While an outage can still be answered with 503.
    response = streamed(chain([first], parts), "application/octet-stream")
    name_attachment(response, name)
    return response


def name_attachment(response: HttpResponseBase, name: str) -> None:
    response["Content-Disposition"] = str(content_disposition_header(True, name))
