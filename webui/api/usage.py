"""The routes of usage and quotas."""

from ninja import Router

from webui.api.tokens import ApiRequest

router = Router(tags=["usage"])


@router.get("/projects/{project}/usage")
def get_project_usage(request: ApiRequest, project: str) -> None: ...


@router.get("/projects/{project}/quotas")
def get_quotas(request: ApiRequest, project: str) -> None: ...


@router.get("/usage")
def get_usage(request: ApiRequest) -> None: ...
