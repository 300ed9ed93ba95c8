"""The ASGI application: pages, the REST API and WebSockets."""

import os

from channels.routing import ProtocolTypeRouter  # type: ignore[import-untyped]
from django.core.asgi import get_asgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "settings.django"
site = get_asgi_application()

# These import models, which needs Django to be set up.
from webui.pages import pulse_socket, sockets  # noqa: E402
from webui.server.bodies import BodyGuard  # noqa: E402
from webui.server.sockets import SocketGuard  # noqa: E402

SOCKETS = [*sockets.urlpatterns, *pulse_socket.urlpatterns]
application = ProtocolTypeRouter({"http": BodyGuard(site), "websocket": SocketGuard(SOCKETS)})
