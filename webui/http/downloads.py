"""The files that both the API and the console give out."""

from dataclasses import astuple, fields
from decimal import Decimal

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from tickwork.core.definitions import scripts
from tickwork.core.models import ScriptVersion
from tickwork.core.reports.statistics import billing
from tickwork.core.reports.statistics.billing import Statement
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


def download(version: ScriptVersion) -> StreamingHttpResponse:
    response = streamed(scripts.content(version.blob_id), "application/octet-stream")
    response["Content-Length"] = version.blob.size
    response["Content-Disposition"] = f'attachment; filename="{version.script.name}"'
    tag_version(response, version)
    return response
