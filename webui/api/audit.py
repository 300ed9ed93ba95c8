"""The routes of the audit log."""

from ninja import Router

from webui.api.tokens import ApiRequest

router = Router(tags=["audit"])


@router.get("/projects/{project}/audit")
def list_project_audit(request: ApiRequest, project: str) -> None: ...


@router.get("/audit")
def list_audit(request: ApiRequest) -> None: ...
