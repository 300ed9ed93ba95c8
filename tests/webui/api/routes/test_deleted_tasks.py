from tests.support.domain import define
from tests.webui.api.support import P, fields_at_fault

JOB = f"{P}/tasks/job"


def test_its_versions_can_be_read_but_not_restored(api):
    define(command="echo one")
    define(command="echo two")
    assert api.get(f"{JOB}/versions/1")["task_deleted_at"] is None

    api.send("DELETE", JOB)

    listed = api.get(f"{JOB}/versions")["items"]
    assert [(each["version"], bool(each["task_deleted_at"])) for each in listed] == [
        (2, True),
        (1, True),
    ]
    last = api.get(f"{JOB}/versions/2")
    assert last["definition"]["command"] == "echo two"
    assert last["task_deleted_at"]
    fields_at_fault(api.send("POST", f"{JOB}/versions/1/restore"), 404)
    fields_at_fault(api.send("GET", JOB), 404)
