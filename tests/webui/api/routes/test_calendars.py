from tests.webui.api.support import P, fields_at_fault

CLOSED = f"{P}/calendars/closed"


def test_a_calendar_can_be_read_and_put_back(api):
    window = {"start": "2030-01-01T08:00:00", "end": "2030-01-01T09:00:00"}
    saved = api.put(CLOSED, {"dates": ["2030-12-24"], "windows": [window]}, status=201)

    assert saved["dates"] == [{"start": "2030-12-24", "end": "2030-12-24", "note": ""}]
    assert window.items() <= saved["windows"][0].items()
    assert api.get(f"{P}/calendars") == {"items": [api.get(CLOSED)], "next": None}
    assert {**api.put(CLOSED, saved), "updated_at": None} == {**saved, "updated_at": None}


def test_a_calendar_stays_while_a_task_names_it(api):
    task = {"command": "true", "calendars": ["closed"]}
    assert "calendars" in fields_at_fault(api.send("PUT", f"{P}/tasks/job", task), 422)
    api.put(CLOSED, {}, status=201)
    api.put(f"{P}/tasks/job", task, status=201)

    assert "job" in api.call("DELETE", CLOSED, status=409)["detail"]
    api.put(f"{P}/tasks/job", {"command": "true"})
    assert api.send("DELETE", CLOSED).status_code == 204
    fields_at_fault(api.send("GET", CLOSED), 404)


def test_a_bad_calendar_names_its_fields(api):
    body = {"holidays": [{"country": "XX"}], "date": []}

    assert set(fields_at_fault(api.send("PUT", CLOSED, body), 422)) == {"holidays", "date"}
    assert "name" in fields_at_fault(api.send("PUT", CLOSED, {"name": "other"}), 422)
    assert "name" in fields_at_fault(api.send("PUT", f"{P}/calendars/-", {}), 422)
