from tests.support.domain import define
from tests.webui.api.support import P, fields_at_fault
from tickwork.core.models import Run

BACKFILL = f"{P}/tasks/job/backfill"


def test_every_run_gets_the_params_and_a_key_gives_the_same_answer(api):
    define(cron="@daily", params={"rows": 10})
    body = {"start": "2020-01-01", "end": "2020-01-03", "params": {"rows": "5"}, "priority": 1}
    key = {"Idempotency-Key": "january"}

    answer = api.post(BACKFILL, body, status=201, **key)

    runs = Run.objects.order_by("due_at")
    assert answer == {"count": 3, "excluded": 0, "runs": [run.pk for run in runs]}
    assert [(run.params, run.priority) for run in runs] == [({"rows": 5}, 1)] * 3
    assert api.post(BACKFILL, body, **key) == answer


def test_a_preview_of_an_empty_range_counts_nothing(api):
    define(cron="@monthly")

    found = api.get(f"{BACKFILL}?start=2020-01-02&end=2020-01-03")

    assert found == {"count": 0, "first": None, "last": None, "excluded": 0, "limit": 10_000}


def test_a_bad_range_names_its_fields(api):
    define(cron="@daily")

    response = api.send("GET", f"{BACKFILL}?start=yesterday&to=2020-01-03")

    assert set(fields_at_fault(response, 422)) == {"start", "end", "to"}
    assert set(fields_at_fault(api.send("POST", BACKFILL), 422)) == {"start", "end"}
