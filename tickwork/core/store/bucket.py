"""The bucket that `TICKWORK_STORAGE_URL` names. Its library is imported at the first call."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings

from tickwork.common.errors import Damaged
from tickwork.core.db.database import BucketOutage
from tickwork.protocol import PIECE_BYTES

if TYPE_CHECKING:
    from settings.storage import Location

CONNECT_SECONDS, READ_SECONDS = 3, 15


def is_set() -> bool:
    return settings.TICKWORK_STORAGE is not None


def new_key(project_identity: str, checksum: str) -> str:
    """Never given twice, so deleting one blob cannot hit a later one with the same content."""
    return f"{project_identity}/{checksum}.{secrets.token_hex(8)}"


def put(key: str, data: bytes) -> None:
    with _calling(key) as (client, where):
        client.put_object(**where, Body=data)


def begin(key: str) -> str:
    """Begin an object of several pieces; return the id of that upload."""
    with _calling(key) as (client, where):
        return str(client.create_multipart_upload(**where)["UploadId"])


def put_piece(key: str, upload_id: str, offset: int, data: bytes) -> None:
    with _calling(key) as (client, where):
        number = offset // PIECE_BYTES + 1
        client.upload_part(**where, UploadId=upload_id, PartNumber=number, Body=data)


def finish(key: str, upload_id: str) -> None:
    """Join the pieces. It can be repeated."""
    with _calling(key) as (client, where):
        if client.list_objects_v2(Bucket=where["Bucket"], Prefix=where["Key"]).get("Contents"):
            return
        pages = client.get_paginator("list_parts").paginate(**where, UploadId=upload_id)
        pieces = [
            {"PartNumber": piece["PartNumber"], "ETag": piece["ETag"]}
            for page in pages
            for piece in page.get("Parts", [])
        ]
        client.complete_multipart_upload(
            **where, UploadId=upload_id, MultipartUpload={"Parts": pieces}
        )


def get(key: str, start: int, end: int) -> bytes:
    with _calling(key) as (client, where):
        data: bytes = client.get_object(**where, Range=f"bytes={start}-{end - 1}")["Body"].read()
    if len(data) != end - start:
        raise Damaged(f"The object {key} in {_location()} has been changed.")
    return data


def delete(key: str) -> None:
    """With the pieces of an upload that broke off, which a service would bill for ever."""
    with _calling(key) as (client, where):
        begun = client.list_multipart_uploads(Bucket=where["Bucket"], Prefix=where["Key"])
        for upload in begun.get("Uploads", []):
            client.abort_multipart_upload(**where, UploadId=upload["UploadId"])
        client.delete_object(**where)


def check() -> str:
    """Make sure that this process may read it, and change nothing; return its address."""
    with _calling("") as (client, where):
        client.list_objects_v2(Bucket=where["Bucket"], Prefix=where["Key"], MaxKeys=1)
    return str(_location())


def _location() -> "Location":
    location: Location | None = settings.TICKWORK_STORAGE
    if location is None:
        raise BucketOutage("This content is in a bucket, and TICKWORK_STORAGE_URL is not set here.")
    return location


@contextmanager
def _calling(key: str) -> Iterator[tuple[Any, dict[str, str]]]:
    """A refusal counts as an outage: once the settings are mended, nothing has been lost."""
    location = _location()
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield _client(location), {"Bucket": location.bucket, "Key": location.prefix + key}
    except (BotoCoreError, ClientError) as error:
        code = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else ""
        if code in ("NoSuchKey", "NoSuchUpload", "InvalidRange"):
            raise Damaged(f"The object {key} is missing from {location}, or cut short.") from None
        raise BucketOutage(f"Cannot use the bucket {location}: {error}") from error


@cache
def _client(location: "Location") -> Any:
    import boto3
    from botocore.config import Config

    from tickwork.core.store import bucket_clock

    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 2},
        # Not every service that speaks S3 knows Amazon's newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    session = boto3.Session(location.access_key, location.secret_key, region_name=location.region)
    client = session.client("s3", endpoint_url=location.endpoint, config=config)
    bucket_clock.follow(client)
    return client
