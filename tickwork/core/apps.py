from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class CoreConfig(AppConfig):
    name = "tickwork.core"
    label = "tickwork"

    def ready(self) -> None:
        from tickwork.core.maintenance import schema

        pre_migrate.connect(schema.prefer_utf8mb4, sender=self)
        post_migrate.connect(schema.create_defaults, sender=self)
