from django.urls import path

from webui.pages.tasks import (
    backfill_form,
    crontab_import,
    new_run,
    node_crontabs,
    pause_form,
    run_form,
    schedule_preview,
    task_bulk,
    task_editor,
    task_events,
    task_list,
    task_versions,
    tasks,
    test_runs,
    watched,
)
from webui.pages.tasks.workflow import preview as workflow_preview

urlpatterns = [
    path("tasks", task_list.task_list, name="tasks"),
    path("tasks/~actions", task_bulk.act, name="task_actions"),
    path("tasks/~links", task_events.links_page, name="task_links"),
    path("tasks/~import", crontab_import.ask, name="import_crontab"),
    path("nodes/<name>/read-crontabs", node_crontabs.read, name="read_crontabs"),
    path("nodes/<name>/crontabs", node_crontabs.choose, name="node_crontabs"),
    path("tasks/new", task_editor.edit, name="new_task"),
    path("tasks/<task:name>", tasks.task_page, name="task"),
    path("tasks/<task:name>/edit", task_editor.edit, name="edit_task"),
    path("tasks/<task:name>/delete", tasks.delete, name="delete_task"),
    path("tasks/<task:name>/pause", pause_form.pause, name="pause_task"),
    path("tasks/<task:name>/resume", tasks.resume, name="resume_task"),
    path("tasks/<task:name>/ping-url", watched.replace_url, name="replace_ping_url"),
    path("tasks/<task:name>/take-over", watched.take_over, name="take_over"),
    path("tasks/<task:name>/backfill", backfill_form.ask, name="backfill"),
    path("tasks/<task:name>/versions", task_versions.version_list, name="task_versions"),
    path(
        "tasks/<task:name>/versions/<int:number>", task_versions.version_page, name="task_version"
    ),
    path(
        "tasks/<task:name>/versions/<int:number>/restore",
        task_versions.restore,
        name="restore_task",
    ),
    path("tasks/<task:name>/run", tasks.run_now, name="run_task"),
    path("tasks/<task:name>/run-with", run_form.ask, name="run_task_with"),
    path("schedule-preview", schedule_preview.preview, name="schedule_preview"),
    path("events-preview", task_events.preview, name="events_preview"),
    path("workflow-preview", workflow_preview.answer, name="workflow_preview"),
    path("test-runs/<int:run_id>", test_runs.panel, name="test_run"),
    path("runs/new", new_run.ask, name="new_run"),
]
