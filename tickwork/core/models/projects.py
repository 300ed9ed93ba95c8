from django.db import models

from tickwork.core.errors import NotFound
from tickwork.core.models.fields import NameField
from tickwork.core.names import is_name


class Project(models.Model):
    name = NameField(unique=True)

    @classmethod
    def named(cls, name: str) -> "Project":
        if is_name(name) and (project := cls.objects.filter(name=name).first()):
            return project
        raise NotFound(f"There is no project named {name!r}.")

    def lock(self) -> None:
        """Hold its row until the transaction ends, so that changes to what it owns take turns."""
        Project.objects.select_for_update().get(pk=self.pk)
