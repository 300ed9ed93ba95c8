from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import fields_at_fault, ship
from tickwork.core.logs.logs import PAGE_CHUNKS


def test_chunks_come_in_order_from_any_place_and_never_past_a_gap(api):
    path = f"/runs/{request_run(define()).pk}/log/chunks"
    assert api.get(path) == {"items": [], "more": False}
    (attempt,) = PaperNode().claim()
    ship(attempt, *map(str, range(1, PAGE_CHUNKS + 2)))
    ship(attempt, "after a gap", first=PAGE_CHUNKS + 3)

    first, rest = api.get(path), api.get(f"{path}?attempt=1&after={PAGE_CHUNKS}")

    texts = [chunk["text"] for chunk in first["items"] + rest["items"]]
    assert texts == list(map(str, range(1, PAGE_CHUNKS + 2)))
    assert (first["more"], rest["more"]) == (True, False)
    fields_at_fault(api.send("GET", f"{path}?attempt=2"), 404)
    assert list(fields_at_fault(api.send("GET", f"{path}?after={2**64}"), 422)) == ["after"]
