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


@pytest.mark.parametrize(
    ("value_at", "verdict"),
    [
        (lambda at: 75 + at / 600, False),
        (lambda at: 75 + at / 2400 + 3 * (at % 60 == 0), False),
        (lambda at: 75 + min(at, 600) / 100, True),
        (lambda at: 75 + (at > 900) + (at > 1500) + 3 * (at % 60 == 0), True),
    ],
)
def test_a_slow_leak_misses_and_steps_or_spikes_do_not(value_at, verdict):
    samples = [{"seconds": at, "trigger: memory, MiB": value_at(at)} for at in SECONDS]
    assert levelling.judge(samples).are_met
    assert levelling.judge_growth(samples).are_met == verdict
