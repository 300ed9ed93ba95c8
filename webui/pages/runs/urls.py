from django.urls import path

from webui.pages.runs import approvals, artifacts, log_search, run_list, runs

urlpatterns = [
    path("runs/logs", log_search.search, name="log_search"),
    path("runs/export", run_list.export, name="export_runs"),
    path("runs/stop/review", run_list.review, {"verb": "stop"}, name="review_stops"),
    path("runs/stop", run_list.carry_out, {"verb": "stop"}, name="stop_runs"),
    path("runs/rerun/review", run_list.review, {"verb": "rerun"}, name="review_reruns"),
    path("runs/rerun", run_list.carry_out, {"verb": "rerun"}, name="rerun_runs"),
    path("runs", run_list.run_list, name="runs"),
    path("runs/<int:run_id>", runs.run_page, name="run"),
    path("runs/<int:run_id>/pause", runs.pause, name="pause_run"),
    path("runs/<int:run_id>/resume", runs.resume, name="resume_run"),
    path("runs/<int:run_id>/stop", runs.stop, name="stop_run"),
    path("runs/<int:run_id>/withdraw", runs.withdraw, name="withdraw_run"),
    path("runs/<int:run_id>/approve", approvals.decide, {"approves": True}, name="approve_run"),
    path("runs/<int:run_id>/reject", approvals.decide, {"approves": False}, name="reject_run"),
    path("runs/<int:run_id>/rerun", runs.rerun, name="rerun"),
    path("runs/<int:run_id>/attempts/<int:number>/log", runs.download_log, name="run_log"),
    path("runs/<int:run_id>/artifacts/<path:artifact>", artifacts.download, name="artifact"),
    path("runs/<int:run_id>/view/<path:artifact>", artifacts.view, name="view_artifact"),
    path(
        "tasks/<task:name>/artifacts/<path:artifact>",
        artifacts.download_latest,
        name="latest_artifact",
    ),
]
