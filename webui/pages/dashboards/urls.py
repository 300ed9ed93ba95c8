from django.urls import path

from webui.pages.dashboards import add_machine, forecast, nodes, overview, quick_search, statistics

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("overview/rerun/<int:run_id>", overview.retry, name="retry"),
    path("jump", quick_search.jump, name="jump"),
    path("nodes", nodes.node_list, name="nodes"),
    path("nodes/~add", add_machine.ask, name="add_machine"),
    path("nodes/~add/<int:number>", add_machine.arrival, name="machine_arrival"),
    path("nodes/~add/<int:number>/withdraw", add_machine.withdraw, name="withdraw_join_token"),
    path("nodes/<name>", nodes.node_page, name="node"),
    path("nodes/<name>/reset-groups", nodes.reset_groups, name="reset_groups"),
    path("nodes/<name>/dismiss", nodes.dismiss_crash, name="dismiss_crash"),
    path("nodes/<name>/drain", nodes.set_drained, {"drained": True}, name="drain"),
    path("nodes/<name>/undrain", nodes.set_drained, {"drained": False}, name="undrain"),
    path("nodes/<name>/upgrade", nodes.upgrade, name="upgrade_node"),
    path("nodes/<name>/revoke", nodes.revoke, name="revoke_node"),
    path("nodes/<name>/remove", nodes.remove, name="remove_node"),
    path("forecast", forecast.forecast, name="forecast"),
    path("statistics", statistics.statistics, name="statistics"),
    path("hold", nodes.place_hold, name="hold"),
    path("release", nodes.release_hold, name="release"),
]
