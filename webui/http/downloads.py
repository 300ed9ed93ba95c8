"""The files that both the API and the console give out."""

from dataclasses import astuple, fields
from decimal import Decimal
from itertools import chain

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from tickwork.common.errors import Forbidden
from tickwork.core.accounts.actors import Rank
from tickwork.core.models import ScriptVersion
from tickwork.core.reports.statistics import billing
from tickwork.core.reports.statistics.billing import Statement
from tickwork.core.store import blobs
from tickwork.core.store.artifacts import File
from webui import policy
from webui.http.csv_text import as_text, csv_lines
from webui.http.streams import streamed


def as_csv(found: Statement) -> HttpResponse:
    columns = ["project", "day", *(field.name for field in fields(billing.Usage))]
    rows = [
        [as_text(line.project), line.day, *map(_figure, astuple(line.usage))]
        for line in found.lines
    ]
    response = HttpResponse(csv_lines([columns, *rows]), "text/csv; charset=utf-8")
    file_name = f"usage-{found.days.since}-to-{found.days.until}.csv"
    response["Content-Disposition"] = f'attachment; filename="{file_name}"'
    return response


def _figure(number: float) -> Decimal:
    """A small float would be written with an exponent."""
    return Decimal(f"{number:.6f}".rstrip("0").rstrip("."))


def tag_version(response: HttpResponseBase, version: ScriptVersion) -> None:
    response["ETag"] = f'"{version.number}"'


def _stored_file(blob_id: int, size: int, name: str) -> StreamingHttpResponse:
    parts = blobs.read(blob_id)
    first = next(parts, b"")  # While an outage can still be answered with 503.
    response = streamed(chain([first], parts), "application/octet-stream")
    response["Content-Length"] = size
    response["Content-Disposition"] = str(content_disposition_header(True, name))
    return response


def download_artifact(file: File, rank: Rank) -> StreamingHttpResponse:
    if why := policy.why_withheld(rank, file):
        raise Forbidden(why)
    response = _stored_file(file.blob_id, file.size, file.name.rpartition("/")[2])
    response["ETag"] = f'"{file.checksum}"'
    return response


def download(version: ScriptVersion) -> StreamingHttpResponse:
    response = _stored_file(version.blob_id, version.blob.size, version.script.name)
    tag_version(response, version)
    return response
