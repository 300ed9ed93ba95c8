"""A run's artifacts: their card on its page, and the files themselves."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpResponseBase
from django.urls import reverse

from tickwork.common.errors import NotFound
from tickwork.core.definitions import tasks
from tickwork.core.models import Run
from tickwork.core.runs import control
from tickwork.core.store import artifacts, blobs
from webui import policy
from webui.http.downloads import download_artifact
from webui.http.page_request import PageRequest
from webui.pages.layout import number_in, page
from webui.pages.runs import artifact_previews

FILES_SHOWN = 1000
# Without `allow-same-origin`, the document has an origin of its own, wherever it is opened. Its
# scripts may draw a report, and can send no request and no form.
SANDBOX = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' data:; "
    "style-src 'unsafe-inline' data:; img-src data: blob:; font-src data:; media-src data:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
)


def card(request: PageRequest, run: Run, items: Mapping[str, int] | None) -> dict[str, Any]:
    """A fan-out shows those of the `items` on its page: their runs' ids, by index."""
    # On a workflow's page, the number is that of the step whose log is shown.
    attempt = None if run.doer.is_parent else number_in(request, "attempt")
    if items is None:
        listing = artifacts.of_run(run, attempt, artifacts.FOR_A_PAGE)
    else:
        listing = artifacts.in_folders(items, artifacts.FOR_A_PAGE)
    files, query = listing.files, request.GET.copy()
    chosen = next((file for file in files if file.name == query.get("artifact")), None)
    chosen = chosen or next((file for file in files if file.name.endswith(".html")), None)
    chosen = chosen or next(iter(files), None)

    def address(route: str, file: artifacts.File) -> str:
        return reverse(route, args=[run.pk, file.name]) + (f"?attempt={attempt}" if attempt else "")

    def row(file: artifacts.File) -> dict[str, Any]:
        query["artifact"] = file.name
        return {
            "file": file,
            "link": f"?{query.urlencode()}",
            "download": not policy.why_withheld(request.rank, file) and address("artifact", file),
        }

    withheld = chosen and policy.why_withheld(request.rank, chosen)
    return {
        "rows": list(map(row, files[:FILES_SHOWN])),
        "count": len(files),
        "size": sum(file.size for file in files),
        "is_cut": listing.is_cut,
        "has_expired": bool(listing.expired),
        "attempt": (attempt or run.attempt_count) if run.attempt_count > 1 else None,
        "chosen": chosen,
        "is_withheld": bool(withheld),
        "preview": {"why_not": withheld} if withheld else chosen and artifact_previews.of(chosen),
        "source": chosen and address("view_artifact", chosen),
    }


def _find(request: PageRequest, run_id: int, name: str) -> artifacts.File:
    return artifacts.find(control.find(run_id), name, number_in(request, "attempt"))


@page
def download(request: PageRequest, run_id: int, artifact: str) -> HttpResponseBase:
    return download_artifact(_find(request, run_id, artifact), request.rank)


@page
def download_latest(request: PageRequest, name: str, artifact: str) -> HttpResponseBase:
    file = artifacts.find_latest(tasks.find(request.project, name), artifact)
    return download_artifact(file, request.rank)


@page
def view(request: PageRequest, run_id: int, artifact: str) -> HttpResponseBase:
    file = _find(request, run_id, artifact)
    if not (media_type := artifact_previews.EMBEDDED.get(artifact_previews.suffix_of(file))):
        raise NotFound(f"{file.name} is neither an image nor a web page.")
    if media_type == "text/html" and b"charset" not in _start_of(file).lower():
        media_type += "; charset=utf-8"
    response = download_artifact(file, request.rank)
    del response["Content-Disposition"]
    response["Content-Type"], response["Content-Security-Policy"] = media_type, SANDBOX
    response["X-Frame-Options"] = "SAMEORIGIN"
    return response


def _start_of(file: artifacts.File) -> bytes:
    """As much as a browser searches for the name of a character set."""
    return b"".join(blobs.read(file.blob_id, 0, 1024))
