"""The outputs that a later step's `for_each` goes through."""

import pytest

from trigger.runner.masking.masker import Masker
from trigger.runner.outputs import OutputsRefused, take_with_lists


def take(tmp_path, text):
    (tmp_path / "output").write_text(text)
    ahead = {}
    masker = Masker(["hunter2-hunter2"])
    return take_with_lists(str(tmp_path / "output"), masker, ["a", "b"], ahead.__setitem__), ahead


def test_only_a_list_that_does_not_fit_the_result_is_sent_ahead_of_it(tmp_path):
    long = "x" * 5000

    assert take(tmp_path, "a=1\nb=2\nc=3") == ({"a": "1", "b": "2", "c": "3"}, {})
    assert take(tmp_path, f"a=1\nb={long}\nc=3") == ({"a": "1", "c": "3"}, {"b": long})


@pytest.mark.parametrize(
    ("text", "why"),
    [
        pytest.param("c=" + "x" * 5000, "exceed 4 KiB, not counting a and b", id="other"),
        pytest.param("a=" + "x" * 4 * 1024**2, "exceed 4 MiB", id="large"),
        pytest.param("\n" * 200_001, "more than 200,000 lines", id="lines"),
        pytest.param("a=" + "x" * 5000 + "hunter2-hunter2", "a secret", id="secret"),
    ],
)
def test_what_a_list_does_not_excuse_is_refused(tmp_path, text, why):
    with pytest.raises(OutputsRefused, match=why):
        take(tmp_path, text)
