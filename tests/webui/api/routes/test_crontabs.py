from tests.webui.api.support import P, fields_at_fault

ROUTE = f"{P}/crontab-imports"
FILES = [{"text": "@daily backup\n61 * * * * poll", "user": "alice"}]


def test_an_import_answers_its_tasks_and_bad_lines(api):
    report = api.post(ROUTE, {"files": FILES, "node": "web-1"})

    (task,) = api.get(f"{P}/tasks?tag=cron:web-1:alice")["items"]
    assert report["tasks"][0].items() <= task.items()
    assert [error["line"] for error in report["errors"]] == [2]


def test_only_a_dry_run_may_leave_out_the_place(api):
    assert list(fields_at_fault(api.send("POST", ROUTE, {"files": FILES}), 422)) == ["node"]
    assert api.post(ROUTE, {"files": FILES, "dry_run": True})["jobs"][0]["outcome"] == "new"
    assert not api.get(f"{P}/tasks")["items"]
