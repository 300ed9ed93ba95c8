"""The routes of the web role. `/healthz` and static files are answered before these."""

from django.urls import include, path

from webui.api.v1 import api
from webui.server import agent_program, hooks

urlpatterns = [
    path("agent.pyz", agent_program.download),
    path("hooks/<project>/<task>", hooks.receive),
    path("api/v1/", api.urls),
    path("", include("webui.pages.auth.account_urls")),
    path("", include("webui.pages.urls")),
]

handler400 = "webui.server.failures.bad_request"
handler404 = "webui.server.failures.not_found"
handler500 = "webui.server.failures.server_error"
