from django.apps import AppConfig
from django.contrib.auth import signals


class WebConfig(AppConfig):
    name = "webui"

    def ready(self) -> None:
        from tickwork.core.audit import audit_logins

        signals.user_logged_in.connect(audit_logins.signed_in)
        signals.user_logged_out.connect(audit_logins.signed_out)
        signals.user_login_failed.connect(audit_logins.refused)
