"""The CPUs and memory that a trigger offers."""

import pytest

from tickwork.common.errors import Invalid
from trigger import machine
from trigger.options import from_flags


def test_the_flags_say_what_a_node_offers():
    options = from_flags(cpus=1.5, memory="2GiB")
    assert (options.cpus, options.memory) == (1.5, 2**31)


@pytest.mark.parametrize("flag", [{"cpus": 0}, {"memory": "lots"}, {"memory": "512"}])
def test_a_bad_offer_is_refused_by_its_flag(flag):
    with pytest.raises(Invalid, match=f"--{next(iter(flag))}: "):
        from_flags(**flag)


def test_by_default_it_is_the_machine_within_the_caps_of_its_cgroup(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    whole = from_flags()
    assert whole.cpus >= 1
    assert whole.memory > 2**27

    (tmp_path / "own").write_text("0::/outer/inner\n")
    (tmp_path / "outer/inner").mkdir(parents=True)
    (tmp_path / "outer/memory.max").write_text(f"{2**27}\n")
    (tmp_path / "outer/cpu.max").write_text("max 100000\n")
    (tmp_path / "outer/inner/memory.max").write_text("max\n")
    (tmp_path / "outer/inner/cpu.max").write_text("50000 100000\n")
    capped = from_flags()
    assert (capped.cpus, capped.memory) == (0.5, 2**27)
