from urllib.parse import parse_qsl, urlsplit

from tests.tickwork.client.support import HANG_UP, a_run, answer, refusal

AT = "2030-01-01T00:00:00Z"


def an_attempt(number, state, log_complete=False):
    return dict.fromkeys(["cause", "reason", "exit_code", "progress", "progress_note"]) | {
        "number": number,
        "node": "node-1",
        "state": state,
        "started_at": AT,
        "finished_at": None if state == "running" else AT,
        "log_complete": log_complete,
    }


def log(*texts):
    """Answers with the chunks that the request has not had."""

    def reply(seen):
        query = {name: int(text) for name, text in parse_qsl(urlsplit(seen.path).query)}
        common = {"run": 1, "step": None, "attempt": query["attempt"], "at": AT, "stream": "stdout"}
        items = [{**common, "number": n, "text": text} for n, text in enumerate(texts, 1)]
        return answer({"items": items[query["after"] :], "more": False})

    return reply


def test_output_that_comes_after_the_result_or_an_outage_is_given_once_and_in_order(client, server):
    first, second = an_attempt(1, "failed", True), an_attempt(2, "succeeded")
    server.answers = [
        *(answer(a_run("running", [an_attempt(1, "running")])), log("a")),
        *(HANG_UP, answer(a_run("succeeded", [first, second]))),
        *(refusal(503), log("a", "b"), log("c")),
        *(answer(a_run("succeeded", [first, second | {"log_complete": True}])), log("c", "d")),
    ]

    chunks = [(chunk.attempt, chunk.text) for chunk in client.follow(1)]

    assert chunks == [(1, "a"), (1, "b"), (2, "c"), (2, "d")]


def test_the_log_of_a_node_that_never_returns_is_not_awaited_for_ever(client, server):
    run = answer(a_run("crashed", [an_attempt(1, "crashed")]))
    server.answers = [lambda seen: log("a")(seen) if "chunks" in seen.path else run]

    assert [chunk.text for chunk in client.follow(1)] == ["a"]
