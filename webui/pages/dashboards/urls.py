from django.urls import path

from webui.pages.dashboards import forecast, nodes, overview, quick_search, statistics

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("overview/rerun/<int:run_id>", overview.retry, name="retry"),
    path("jump", quick_search.jump, name="jump"),
    path("nodes", nodes.node_list, name="nodes"),
    path("nodes/<name>", nodes.node_page, name="node"),
    path("nodes/<name>/reset-groups", nodes.reset_groups, name="reset_groups"),
    path("nodes/<name>/dismiss", nodes.dismiss_crash, name="dismiss_crash"),
    path("nodes/<name>/drain", nodes.set_drained, {"drained": True}, name="drain"),
    path("nodes/<name>/undrain", nodes.set_drained, {"drained": False}, name="undrain"),
    path("forecast", forecast.forecast, name="forecast"),
    path("statistics", statistics.statistics, name="statistics"),
    path("hold", nodes.place_hold, name="hold"),
    path("release", nodes.release_hold, name="release"),
]
