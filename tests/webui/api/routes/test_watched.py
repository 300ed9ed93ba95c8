from tests.webui.api.support import Api, P
from tickwork.core.accounts import tokens
from tickwork.core.db.clock import database_now
from tickwork.core.models import Task

JOB = f"{P}/tasks/job"
CRONTAB = "MAILTO=\n# Nightly\n0 3 * * * backup 100\\%%in\n@reboot warm\nnonsense"


def test_the_url_is_secret_lasting_and_replaceable(api, project):
    request = tokens.TokenRequest(name="look", role="viewer")
    viewer = Api(tokens.create(project, request, by="ada", now=database_now())[1])
    task = api.put(JOB, {"ping": {"grace": "5m"}, "cron": "@daily"}, status=201)
    url = task["ping_url"]

    assert (task["ping"], task["next_at"] is None) == ({"grace": 300}, False)
    assert url.startswith("http://localhost/ping/default/")
    assert api.put(JOB, task | {"description": "edited"})["ping_url"] == url
    assert viewer.get(JOB)["ping_url"] is viewer.get(f"{P}/tasks")["items"][0]["ping_url"] is None
    new = api.post(f"{JOB}/ping-url")["ping_url"]
    assert url != new == api.get(JOB)["ping_url"]
    for path in (f"{P}/export", f"{P}/audit", f"{JOB}/versions/2", f"{JOB}/why"):
        text = str(api.get(path))
        assert url[-36:] not in text
        assert new[-36:] not in text


def test_an_import_wraps_once_and_never_starts_what_cron_still_runs(api):
    def send(text, **fields):
        order = {"files": [{"text": text, "user": "ana"}], "node": "web-1", **fields}
        return api.post(f"{P}/crontab-imports", order)

    send(CRONTAB)  # Paused, and never switched over.
    first = send(CRONTAB, watch=True)
    wrapped, name = first["crontabs"][0]["text"], first["jobs"][0]["name"]
    task = api.get(f"{P}/tasks/{name}")

    assert [line for line in wrapped.splitlines() if task["ping_url"] not in line] == [
        *("MAILTO=", "# Nightly", "@reboot warm", "nonsense")
    ]
    assert (task["ping"]["command"], task["stdin"], task["paused"]) == (
        "backup 100%",
        "in\n",
        False,
    )
    again = send(wrapped, watch=True)
    assert (again["crontabs"], again["jobs"][0]["outcome"]) == (first["crontabs"], "unchanged")
    assert send(wrapped)["jobs"][0]["outcome"] == "kept"
    assert Task.objects.get(name=name).spec.ping
