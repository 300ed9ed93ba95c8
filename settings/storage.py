"""Where the content of scripts, bundles and artifacts goes, if not into the database."""

import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import parse_qsl, unquote

from django.core.exceptions import ImproperlyConfigured

from settings import environment

NAME, EXAMPLE = "TICKWORK_STORAGE_URL", "s3://bucket/prefix"


@dataclass(frozen=True)
class Location:
    """What is None is left to the library, which reads `AWS_` variables and files."""

    bucket: str
    prefix: str  # Empty, or ends in a slash.
    endpoint: str | None
    region: str | None
    access_key: str | None
    secret_key: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".removesuffix("/")


def location() -> Location | None:
    if not (url := environment.url_setting(NAME, ("s3",), EXAMPLE)):
        return None
    if not find_spec("boto3"):
        raise ImproperlyConfigured(
            f"{NAME} names a bucket, but its library is missing. Install it with: pip install boto3"
        )
    options = dict(parse_qsl(url.query, keep_blank_values=True))
    environment.check_options(NAME, options, ("endpoint", "region"), files=())
    endpoint, region = options.get("endpoint"), options.get("region")
    if url.port or not (endpoint is None or re.fullmatch(r"https?://[^\s/@]+(/\S*)?", endpoint)):
        raise ImproperlyConfigured(
            f"{NAME} must name a server as in {EXAMPLE}?endpoint=https://host:9000"
        )
    if not (region is None or re.fullmatch(r"[A-Za-z0-9-]+", region)):
        raise ImproperlyConfigured(f"{NAME}: {region!r} is not the name of a region.")
    if bool(url.username) != bool(url.password):
        raise ImproperlyConfigured(f"{NAME} needs both keys or none, as in s3://KEY:SECRET@bucket")
    prefix = unquote(url.path).strip("/")
    return Location(
        bucket=url.netloc.rpartition("@")[2],
        prefix=prefix and f"{prefix}/",
        endpoint=endpoint,
        region=region,
        access_key=unquote(url.username or "") or None,
        secret_key=unquote(url.password or "") or None,
    )
