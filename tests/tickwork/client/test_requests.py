import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.tickwork.client.support import HANG_UP, a_run, answer, refusal
from tickwork.client import ApiError, BadSetting, ClientError, Unreachable
from tickwork.client.retry import retry_after

CUT_OFF = answer(b'{"id"', Content_Length=100)


def test_every_try_to_queue_a_run_has_the_same_key_and_the_next_call_another(client, server):
    server.answers = [HANG_UP, refusal(503), CUT_OFF, answer(b"<html>", 502), answer(a_run())]

    run = client.run("job", not_before=datetime(2030, 1, 1, tzinfo=UTC))
    client.run("job")

    *tries, following = (seen.headers["Idempotency-Key"] for seen in server.seen)
    assert tries == [tries[0]] * 5
    assert following != tries[0]
    assert json.loads(server.seen[4].body) == {"not_before": "2030-01-01T00:00:00+00:00"}
    assert (run.id, run.due_at) == (2**53, datetime(2030, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize("failure", [HANG_UP, CUT_OFF, refusal(503)])
@pytest.mark.parametrize(
    ("method", "headers"), [("POST", {}), ("DELETE", {}), ("PUT", {"If-Match": '"1"'})]
)
def test_what_could_be_done_twice_is_sent_once(client, server, failure, method, headers):
    server.answers = [failure, answer({})]

    with pytest.raises(ClientError, match="may have been carried out"):
        client.request(method, "/anything", headers=headers)

    assert len(server.seen) == 1


def test_a_rate_limit_is_waited_out_whatever_the_request(client, server, sleeps):
    server.answers = [refusal(429, Retry_After=7), answer({"done": True})]

    assert client.request("POST", "/anything") == {"done": True}
    assert 7 <= sleeps[0] < 8


def test_a_wait_longer_than_the_retry_budget_is_not_begun(client, server, sleeps):
    server.answers = [refusal(429, Retry_After=3600)]

    with pytest.raises(ApiError) as caught:
        client.get_run(1)

    assert (caught.value.status, len(server.seen), sleeps) == (429, 1, [])


def test_retry_after_may_be_a_date_or_nonsense():
    tomorrow = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)

    assert 80_000 < retry_after(tomorrow) <= 86_400
    assert {retry_after(text) for text in ["", "-1", "nan", "²", "1 Jan 2001 00:00 GMT"]} == {0}


def test_it_backs_off_and_gives_up(client, server, sleeps):
    server.answers = [HANG_UP]

    with pytest.raises(Unreachable, match=server.url):
        client.get_run(1)

    assert sum(sleeps) == pytest.approx(30)
    assert len(server.seen) < 20


def test_a_refusal_names_its_fields_and_is_not_repeated(client, server):
    server.answers = [refusal(422, "Bad.", [{"field": "cron", "message": "Too few fields."}])]

    with pytest.raises(ApiError, match=r"^Bad\.$") as caught:
        client.put_task("job", cron="*")

    assert (caught.value.status, caught.value.problems) == (422, {"cron": "Too few fields."})
    assert len(server.seen) == 1


def test_another_programs_answers_are_explained_and_not_followed(client, server):
    server.answers = [answer(b"", 302, Location=f"{server.url}/login"), answer(b"<html>")]

    with pytest.raises(ApiError, match=r"302.*/login"):
        client.get_run(1)
    with pytest.raises(Unreachable, match="JSON"):
        client.get_run(1)


def test_lists_go_on_past_empty_pages_and_stop_at_the_limit(client, server):
    pages = [([9, 8], "8"), ([], "5"), ([4], "4"), ([3], None)]
    server.answers = [answer({"items": items, "next": cursor}) for items, cursor in pages]

    assert list(client.paged("/things", limit=3)) == [9, 8, 4]
    queries = [seen.path.partition("?")[2] for seen in server.seen]
    assert queries == ["limit=3", "limit=1&cursor=8", "limit=1&cursor=5"]


def test_an_upload_starts_again_from_its_first_byte(client, server, tmp_path):
    (path := tmp_path / "big").write_bytes(content := bytes(range(256)) * 2000)
    server.answers, reports = [refusal(503), answer({})], []

    with path.open("rb") as file:
        client.request("PUT", "/big", content=file, on_progress=lambda *each: reports.append(each))

    assert [seen.body for seen in server.seen] == [content, content]
    assert reports == [(262_144, 512_000), (512_000, 512_000)] * 2


def test_many_tasks_are_paused_in_batches_that_the_server_takes(client, server):
    server.answers = [
        lambda seen: answer({"affected": json.loads(seen.body)["tasks"], "unchanged": []})
    ]
    names = [f"job-{number}" for number in range(450)]

    assert client.pause_tasks(names).affected == names
    assert len(server.seen) == 3


@pytest.mark.parametrize("name", ["", "..", "job/pause", "a\nb", "\udcff"])
def test_a_name_cannot_lead_to_another_route(client, server, name):
    with pytest.raises(BadSetting):
        client.delete_task(name)

    assert not server.seen
