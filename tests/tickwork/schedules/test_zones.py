import pytest

from tickwork.schedules import ScheduleError, load_zone, zone_names


def test_every_listed_zone_loads():
    names = zone_names()

    assert {"UTC", "Europe/Berlin"} < set(names)
    assert [load_zone(name).key for name in names] == sorted(names)


@pytest.mark.parametrize("name", ["Europe/Berln", "europe/berlin", "Berlin", " Europe/Berlin"])
def test_a_near_miss_is_refused_with_the_right_name(name):
    with pytest.raises(ScheduleError, match=r"did you mean Europe/Berlin\?"):
        load_zone(name)


@pytest.mark.parametrize(
    "name",
    [
        *("", "Europe", "/etc/localtime", "../zoneinfo/UTC", "zone.tab", "localtime", "a\0b"),
        *("PST", "CEST", "GMT+2"),  # The nearest names are other offsets.
        pytest.param("x" * 100_000, id="long"),
    ],
)
def test_anything_else_is_refused_without_a_guess(name):
    with pytest.raises(ScheduleError, match="use an IANA name") as caught:
        load_zone(name)

    assert caught.value.field == "timezone"
