from importlib import import_module

from django.urls import include, path, register_converter

from tickwork.core.accounts.access import ADMIN_LINK_PATH
from webui.pages import layout
from webui.pages.auth import accounts, links


class TaskName:
    """`/tasks/new` is the form, so a task named `new` is at `/tasks/~new`. No name has a `~`."""

    regex = "[^/]+"

    def to_python(self, segment: str) -> str:
        return "new" if segment == "~new" else segment

    def to_url(self, name: str) -> str:
        return "~new" if name == "new" else name


register_converter(TaskName, "task")

# Imported after the converter is registered, which their paths need.
FEATURES = ("dashboards", "tasks", "resources", "alerts", "runs", "admin")
_features = [import_module(f"webui.pages.{name}.urls") for name in FEATURES]
project_pages = [
    path("banners", layout.banners, name="banners"),
    path("logout", accounts.sign_out, name="sign_out"),
    *(route for urls in _features for route in urls.urlpatterns),
]

urlpatterns = [
    path("login", accounts.SignIn.as_view(), name="sign_in"),
    path(f"{ADMIN_LINK_PATH}/<secret>", accounts.setup),
    *links.urlpatterns,
    path("", include(project_pages)),
    # In a namespace, so that `reverse` never picks these. The layout gives links their prefix.
    path("projects/<project>/", include((project_pages, "in_project"))),
]
