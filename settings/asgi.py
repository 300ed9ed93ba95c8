"""The ASGI application: pages, the REST API, WebSockets and agents' calls."""

import os

import django
from channels.routing import ProtocolTypeRouter  # type: ignore[import-untyped]

os.environ["DJANGO_SETTINGS_MODULE"] = "settings.django"
django.setup(set_prefix=False)

# These import models, which needs Django to be set up.
from webui.gateway.application import AgentRoutes  # noqa: E402
from webui.http.sockets import SocketGuard  # noqa: E402
from webui.pages.dashboards import change_socket  # noqa: E402
from webui.pages.runs import sockets  # noqa: E402
from webui.server.bodies import BodyGuard  # noqa: E402
from webui.server.forwarder import Forwarder  # noqa: E402
from webui.server.pings import PingRoutes  # noqa: E402
from webui.server.site import Site  # noqa: E402

SOCKETS = [*sockets.urlpatterns, *change_socket.urlpatterns]
application = AgentRoutes(
    ProtocolTypeRouter(
        {"http": PingRoutes(Forwarder(BodyGuard(Site()))), "websocket": SocketGuard(SOCKETS)}
    )
)
