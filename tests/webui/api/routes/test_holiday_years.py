from tests.webui.api.support import P
from tickwork.core.maintenance import diagnostics

CALENDAR = {"name": "closed", "holidays": [{"country": "IN", "subdivision": "MH"}]}
KNOWN = "Holidays are known for IN-MH from 2001 to 2035."


def test_a_saved_calendar_and_doctor_name_its_years(api, monkeypatch):
    saved = api.put(f"{P}/calendars/closed", CALENDAR, status=201)
    assert saved["holiday_years"] == [{"region": "IN-MH", "first_year": 2001, "last_year": 2035}]
    monkeypatch.setattr(diagnostics, "_set_deadline", lambda: None)  # It would end the transaction.
    assert [each.message for each in diagnostics.examine() if each.check == "holidays"] == [KNOWN]


def test_an_apply_names_them(api):
    body = {"files": [{"source": "closed.yaml", "calendars": [CALENDAR]}]}
    [change] = api.call("POST", f"{P}/apply", body, status=200)["changes"]
    assert change["note"] == KNOWN
