"""How an agent tells the answer to its call from one that a proxy has sent twice."""

import pytest

from tickwork import wire


@pytest.mark.parametrize("call", ["hello", "now"])
def test_an_answer_or_a_refusal_repeats_the_mark_of_its_call_and_no_other_text(web, call):
    for given, repeated in (("0123abcd", "0123abcd"), ("<b>", wire.UNMARKED)):
        answer = web.http.post(wire.PREFIX + call, headers={wire.MARK: given})
        assert answer.headers[wire.MARK] == repeated
