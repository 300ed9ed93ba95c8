"""The files that both the API and the console give out."""

from dataclasses import astuple, fields
from decimal import Decimal

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from tickwork.common.errors import Forbidden
from tickwork.core.accounts.actors import Rank
from tickwork.core.models import ScriptVersion
from tickwork.core.reports.statistics import billing
from tickwork.core.reports.statistics.billing import Statement
from tickwork.core.store import blobs
from tickwork.core.store.artifacts import File
from webui import policy
from webui.http.csv_text import as_text, csv_lines
from webui.http.streams import CSV, name_attachment, stored_file


def download_usage(found: Statement) -> HttpResponse:
    columns = ["project", "day", *(field.name for field in fields(billing.Usage))]
    rows = [
        [as_text(line.project), line.day, *map(_figure, astuple(line.usage))]
        for line in found.lines
    ]
    response = HttpResponse(csv_lines([columns, *rows]), CSV)
    name_attachment(response, f"usage-{found.days.since}-to-{found.days.until}.csv")
    return response


def _figure(number: float) -> Decimal:
    """A small float would be written with an exponent."""
    return Decimal(f"{number:.6f}".rstrip("0").rstrip("."))


def tag_version(response: HttpResponseBase, version: ScriptVersion) -> None:
    response["ETag"] = f'"{version.number}"'


def download_artifact(file: File, rank: Rank) -> StreamingHttpResponse:
    if why := policy.why_withheld(rank, file):
        raise Forbidden(why)
    response = stored_file(blobs.read(file.blob_id), file.name.rpartition("/")[2])
    response["Content-Length"] = file.size
    response["ETag"] = f'"{file.checksum}"'
    return response


def download_script(version: ScriptVersion) -> StreamingHttpResponse:
    response = stored_file(blobs.read(version.blob_id), version.script.name)
    response["Content-Length"] = version.blob.size
    tag_version(response, version)
    return response
