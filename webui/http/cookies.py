"""The cookies that Django has no setting to name."""

from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage
from django.contrib.messages.storage.fallback import FallbackStorage
from django.contrib.messages.storage.session import SessionStorage
from django.http import HttpResponseBase

from settings import environment

ZONE_COOKIE = environment.cookie_name("tickwork_zone")  # zone.js sets it.


class MessageCookie(CookieStorage):
    cookie_name = environment.cookie_name(CookieStorage.cookie_name)

    def _update_cookie(self, encoded_data: str | None, response: HttpResponseBase) -> None:
        """Django gives it every setting of the session's cookie but the path."""
        super()._update_cookie(encoded_data, response)  # type: ignore[misc]
        response.cookies[self.cookie_name]["path"] = settings.SESSION_COOKIE_PATH


class MessageStorage(FallbackStorage):
    storage_classes = (MessageCookie, SessionStorage)
