from trigger import options
from trigger.node import options as node_options


def test_two_installations_on_one_machine_have_a_cache_each(monkeypatch, tmp_path):
    monkeypatch.setattr(node_options, "isolates_tasks", lambda: True)
    monkeypatch.setenv("TICKWORK_CACHE_DIR", str(tmp_path / "caches"))

    def cache_of(home):
        monkeypatch.setenv("TICKWORK_HOME", str(tmp_path / home))
        return options.from_flags(name="node-1").cache.folder

    one, other, again = map(cache_of, ["one", "other", "one"])

    assert one == again != other
    assert one.parent == other.parent == tmp_path / "caches"
