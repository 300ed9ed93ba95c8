"""Signing requests by the bucket's clock. It refuses any that is 15 minutes off, as ours may be."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from botocore import auth

_OFFSET = "bucket_clock_offset"  # In a request's context.


def _signed_at(context: dict[str, Any]) -> datetime:
    return datetime.strptime(context["timestamp"], auth.SIGV4_TIMESTAMP).replace(tzinfo=UTC)


class _Signer(auth.S3SigV4Auth):  # type: ignore[misc]
    """The library has no setting for the time."""

    def _modify_request_before_signing(self, request: Any) -> None:
        at = _signed_at(request.context) + request.context.get(_OFFSET, timedelta())
        request.context["timestamp"] = at.strftime(auth.SIGV4_TIMESTAMP)
        super()._modify_request_before_signing(request)


def follow(client: Any) -> None:
    """Have the client take the time from such a refusal, and try again."""
    offset = timedelta()

    def before_signing(request: Any, **_: object) -> None:
        request.context[_OFFSET] = offset

    def pause_before_retry(
        response: Any, request_dict: dict[str, Any], attempts: int, **_: object
    ) -> int | None:
        nonlocal offset
        if not response or response[1].get("Error", {}).get("Code") != "RequestTimeTooSkewed":
            return None
        if not (date := response[0].headers.get("Date")):
            return None
        context = request_dict["context"]
        offset = context[_OFFSET] + parsedate_to_datetime(date) - _signed_at(context)
        return 0 if attempts == 1 else None

    auth.AUTH_TYPE_MAPS["s3v4"] = _Signer
    client.meta.events.register("before-sign.s3", before_signing)
    client.meta.events.register("needs-retry.s3", pause_before_retry)
