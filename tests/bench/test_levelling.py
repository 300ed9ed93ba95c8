import pytest

from bench import levelling

SECONDS = range(0, 1800, 5)


def is_level(gauge, value_at):
    return levelling.judge([{"seconds": at, gauge: value_at(at)} for at in SECONDS]).are_met


@pytest.mark.parametrize(
    ("gauge", "value_at", "verdict"),
    [
        ("web: memory, MiB", lambda at: 70 + min(at, 500) / 10, True),
        ("web: memory, MiB", lambda at: 70 + at / 100, False),
        ("data folder: files, MiB", lambda at: at % 240 / 7.5, True),
        ("data folder: files, MiB", lambda at: at / 7.5, False),
        ("runner: descriptors", lambda at: 12 + 40 * (at % 15 == 0), True),
        ("runner: descriptors", lambda at: 12 + at // 60, False),
    ],
)
def test_growth_misses_and_a_plateau_or_a_saw_tooth_does_not(gauge, value_at, verdict):
    assert is_level(gauge, value_at) == verdict


def test_a_role_that_vanishes_has_not_levelled_off():
    samples = [{"seconds": at, **({"web: threads": 9} if at < 1000 else {})} for at in SECONDS]
    assert not levelling.judge(samples).are_met
