"""The examples of calendars and backfill, put through the API and run by a real trigger."""

from pathlib import Path

from tests.support.runs import await_state, whole_log
from tests.webui.api.support import Api, P
from tickwork.core.accounts import tokens
from tickwork.core.models import Run

EXAMPLES = Path(__file__).parents[2] / "examples"
TASK = f"{P}/tasks/daily-invoices"


def example(name):
    return (EXAMPLES / f"{name}.json").read_bytes()


def test_a_backfill_runs_each_working_day_in_turn(cluster):
    api = Api(tokens.create_for_superuser("deploy"))
    api.put(f"{P}/calendars/office-closed", example("office-closed"), status=201)
    api.put(TASK, example("daily-invoices"), status=201)
    api.post(f"{TASK}/pause")
    cluster.trigger()

    preview = api.get(f"{TASK}/backfill?start=2025-04-16&end=2025-04-22T23:59:59")
    answer = api.post(f"{TASK}/backfill", example("backfill-easter-week"), status=201)

    assert (
        (preview["count"], preview["excluded"]) == (answer["count"], answer["excluded"]) == (7, 4)
    )
    runs = [await_state(Run.objects.get(pk=pk), "succeeded") for pk in answer["runs"]]
    for run, day in zip(runs, (16, 17, 22), strict=True):
        assert f"due at 2025-04-{day}T07:00:00" in whole_log(run)
    assert runs[0].finished_at <= runs[1].started_at <= runs[1].finished_at <= runs[2].started_at
    assert Run.objects.filter(cause="calendar", reason__endswith="Good Friday").exists()
