"""A watcher on real folders, with a clock that the test moves."""

import os
from unittest import mock

import pytest

from tickwork.common import file_patterns
from trigger.watcher import arrivals
from trigger.watcher.arrivals import Arrivals

SETTLE = 10


class Watcher:
    """It also stands for the node."""

    def __init__(self, folder, *patterns, known=()):
        self.folder, self.known, self.now, self.room = folder, dict(known), 0.0, float("inf")
        self.files, self.gone, self.hidden, self.problem, self.look_takes = [], [], [], None, 0
        patterns = [(f"{folder}/{pattern}", SETTLE) for pattern in patterns or ["*.csv"]]
        self.arrivals = Arrivals(patterns, "ana", self, lambda: self.now)

    def pulse(self):
        self.now += self.look_takes

    def known_files(self):
        return self.known.items()

    def report(self, problem, files, gone=(), hidden=()):
        taken = files[: min(len(files), self.room)]
        self.room -= len(taken)
        self.files += taken
        self.gone += map(self._name, gone)
        self.hidden += map(self._name, hidden)
        self.problem = problem
        return len(taken)

    def after(self, *pauses):
        """The names that are reported in a step after each pause."""
        before = len(self.files)
        for pause in pauses:
            self.now += pause
            while self.arrivals.step():
                pass
        return [self._name(file["path"]) for file in self.files[before:]]

    def settled(self):
        return self.after(1, SETTLE)

    def _name(self, path):
        return file_patterns.unquoted(path).removeprefix(f"{self.folder}/")


@pytest.fixture
def watcher(tmp_path):
    return Watcher(tmp_path)


def test_a_slow_upload_is_reported_once_it_rests_whatever_its_times_say(tmp_path, watcher):
    path = tmp_path / "a.csv"
    for number in range(5):
        path.write_text("x" * number)
        os.utime(path, (0, 0))
        assert watcher.after(SETTLE - 1) == []
    assert watcher.after(SETTLE - 1) == []
    assert watcher.after(1, SETTLE, SETTLE) == ["a.csv"]


def test_only_ordinary_files_that_match_are_reported_the_oldest_first(tmp_path, watcher):
    names = ["z b.csv", "line\nbreak.csv", "\udcff.csv", "[a].csv"]
    for age, name in enumerate([*names, ".partial.csv", "a.csv.part", "A.CSV"]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (age, age))
    (tmp_path / "folder.csv").mkdir()
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    assert watcher.settled() == names
    (tmp_path / "a.csv.part").rename(tmp_path / "a.csv")
    assert (watcher.settled(), watcher.problem) == (["a.csv"], "")


def test_wildcards_in_folders_and_patterns_that_overlap(tmp_path):
    for name in ("ana/in/a.csv", "bo/in/b.csv", "bo/out/c.csv", "d.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "cy").mkdir()
    watcher = Watcher(tmp_path, "*/in/*.csv", "bo//in/b.csv")
    assert (sorted(watcher.settled()), watcher.problem) == (["ana/in/a.csv", "bo/in/b.csv"], "")


def test_after_a_restart_only_what_has_changed_is_reported(tmp_path, watcher):
    for name in ("stays.csv", "goes.csv", "changes.csv"):
        (tmp_path / name).write_text("old")
    watcher.settled()
    known = {file["path"]: file["stamp"] for file in watcher.files}
    (tmp_path / "goes.csv").unlink()
    for name in ("changes.csv", "comes.csv"):
        (tmp_path / name).write_text("newer")
    again = Watcher(tmp_path, known=known)
    assert (sorted(again.settled()), again.gone) == (["changes.csv", "comes.csv"], ["goes.csv"])
    assert {file["sample"] for file in again.files}.isdisjoint(f["sample"] for f in watcher.files)


def test_a_missing_folder_is_a_problem_and_its_files_have_not_gone(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.csv").touch()
    watcher = Watcher(folder)
    watcher.settled()
    folder.rename(tmp_path / "away")
    assert (watcher.settled(), watcher.problem) == ([], f"the folder {folder} does not exist")
    assert watcher.arrivals.is_blind
    (tmp_path / "away").rename(folder)
    assert (watcher.settled(), watcher.gone, watcher.problem) == ([], [], "")

    mistaken = Watcher(tmp_path, "in")
    mistaken.settled()
    assert mistaken.problem == f"{folder} is a folder. For its files, write {folder}/*"


def test_a_file_that_is_taken_out_is_told_from_one_that_an_unmount_hides(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("a.csv", "b.csv"):
        (folder / name).touch()
    watcher = Watcher(folder)
    watcher.settled()
    (folder / "a.csv").unlink()
    watcher.settled()
    folder.rename(tmp_path / "away")
    folder.mkdir()
    restarted = Watcher(folder, known={file["path"]: file["stamp"] for file in watcher.files})
    watcher.settled(), restarted.settled()
    assert (watcher.gone, watcher.hidden) == (["a.csv"], ["b.csv"])
    assert (restarted.gone, sorted(restarted.hidden)) == ([], ["a.csv", "b.csv"])


def test_files_wait_for_room_in_the_queue_and_in_memory(tmp_path, watcher, monkeypatch):
    monkeypatch.setattr(arrivals, "MOST_FILES", 3)
    for name in "abcd":
        (tmp_path / f"{name}.csv").touch()
    watcher.room = 1
    [first] = watcher.settled()
    assert "wait for room in the queue" in watcher.problem
    assert "over 3 files match" in watcher.problem
    watcher.room = 10
    (tmp_path / first).unlink()
    assert (len(watcher.settled() + watcher.settled()), watcher.problem) == (3, "")


def test_between_sweeps_a_large_folder_costs_only_what_is_new(tmp_path, watcher):
    for number in range(500):
        (tmp_path / f"{number}.csv").touch()
    assert len(watcher.settled()) == 500
    watcher.look_takes = 0.01
    watcher.after(1)
    watcher.look_takes = 0
    with mock.patch("os.stat", wraps=os.stat) as stat:
        watcher.after(1)
        assert stat.call_count == 1
        (tmp_path / "new").touch()
        (tmp_path / "new").rename(tmp_path / "1.csv")
        (tmp_path / "2.csv").write_text("rewritten in place")
        os.utime(tmp_path, (1, 1))
        assert watcher.settled() == ["1.csv"]
        assert stat.call_count < 10
    assert watcher.after(arrivals.LONGEST_REST, SETTLE) == ["2.csv"]


def test_a_rewrite_in_the_middle_is_told_from_a_chmod_and_a_held_file_is_read_once(
    tmp_path, watcher
):
    (path := tmp_path / "a.csv").write_bytes(bytes(600_000))
    os.utime(path, (1, 1))
    watcher.room = 0
    with mock.patch.object(arrivals, "checksum_of", wraps=arrivals.checksum_of) as reading:
        assert watcher.after(1, SETTLE, SETTLE) == []
        watcher.room = 3
        assert watcher.settled() == ["a.csv"]
    assert reading.call_count == 1

    for content in (bytes(600_000), bytes(300_000) + b"x" + bytes(299_999)):
        path.write_bytes(content)
        os.utime(path, (1, 1))
        while arrivals.stamp_of(path.stat()) == watcher.files[-1]["stamp"]:
            os.utime(path, (1, 1))  # A file system's clock moves in steps.
        assert watcher.settled() == ["a.csv"]

    first, same, changed = (file["sample"] for file in watcher.files)
    assert first == same != changed
