from tests.support.artifacts import leave
from tests.tickwork.core.runs.workflows.support import Crew, child
from tickwork.core.models import Run

RUNS = "/projects/default/runs"


def test_a_one_off_fan_out_shows_its_items_and_pages_their_artifacts(api, project):
    crew = Crew()
    steps = [{"name": "each", "for_each": "ids", "command": "true"}]
    run_id = api.post(RUNS, {"steps": steps, "params": {"ids": "[1, 2.50, 3]"}}, status=201)["id"]
    crew.take()
    for name in ("0", "1"):
        leave(crew.executing[name], {"a": b"1", "b": b"2"})
        crew.end(name)
    each = child(Run.objects.get(pk=run_id), "each").pk

    shown = api.get(f"/runs/{each}")
    assert (shown["items"], shown["ran"]["kind"]) == ({"running": 1, "succeeded": 2}, "fan_out")
    done = api.get(f"{RUNS}?parent={each}&state=succeeded")["items"]
    assert [(run["step"], run["item"]) for run in done] == [("1", "2.50"), ("0", "1")]
    first = api.get(f"/runs/{run_id}/artifacts?limit=3")
    rest = api.get(f"/runs/{run_id}/artifacts?limit=3&cursor={first['next']}")
    assert [file["name"] for file in first["items"]] == ["each/0/a", "each/0/b", "each/1/a"]
    assert ([file["name"] for file in rest["items"]], rest["next"]) == (["each/1/b"], None)
