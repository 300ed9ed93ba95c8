"""The route that imports crontabs."""

from functools import partial

from ninja import Router

from tickwork.core.db.clock import database_now
from tickwork.core.importing.crontabs.importing import import_crontabs
from tickwork.core.importing.crontabs.order import CrontabImport, read_order
from tickwork.core.importing.crontabs.report import ImportReport
from webui import policy
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.tokens import ApiRequest, caller
from webui.http import ping_urls

router = Router(tags=["crontabs"])


@router.post(
    "/projects/{project}/crontab-imports",
    response=ImportReport,
    openapi_extra=openapi.json_body(CrontabImport, required=True),
)
def import_crontab(request: ApiRequest, project: str) -> ImportReport:
    """Make a paused task of each job, or a watched one. Sending the same again changes nothing."""
    owner, submission = request.project, read_order(read_object(request))
    with_channels = policy.may_change_channels(request.auth.rank_in(owner))
    return import_crontabs(
        owner,
        submission,
        by=caller(request),
        now=database_now(),
        with_channels=with_channels,
        url_of=partial(ping_urls.of, request, owner.name),
    )
