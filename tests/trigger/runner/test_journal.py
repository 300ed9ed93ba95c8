import json
import time

import pytest

from trigger.runner.clock import lease_clock
from trigger.runner.journal import JournalReader, JournalWriter, Output, Position

START = Position(0, 0)


def output(seq):
    return Output("token", 7, 1, "backup", seq, 1.5, "stdout", "main", f"línea {seq}\n")


@pytest.fixture
def writer(tmp_path):
    writer = JournalWriter(tmp_path)
    yield writer
    writer.close()


def files(folder):
    return sorted(folder.glob("journal/*.jsonl"))


def read(folder, position=START, max_bytes=10**6):
    entries, position = JournalReader(folder).read(position, max_bytes)
    return [entry.seq for entry in entries], position


def test_an_empty_journal_has_an_id_and_no_entries(tmp_path, writer):
    assert len(JournalReader(tmp_path).journal_id) == 32
    assert read(tmp_path) == ([], START)


def test_a_line_can_be_found_with_grep(tmp_path, writer):
    writer.write_output(output(1))
    line = files(tmp_path)[0].read_text()
    assert '"run":7,"attempt":1,"task":"backup"' in line
    assert "línea 1" in line
    assert time.strptime(json.loads(line)["time"], "%Y-%m-%dT%H:%M:%SZ")
    assert JournalReader(tmp_path).read(START, 1)[0] == [output(1)]


def test_files_roll_by_date_and_keep_their_order_when_the_clock_goes_back(
    tmp_path, writer, monkeypatch
):
    for seq, day in enumerate([1, 1, 2, 0], start=1):
        monkeypatch.setattr(time, "gmtime", lambda day=day, at=time.gmtime: at(day * 86400))
        writer.write_output(output(seq))
        monkeypatch.undo()
    names = [path.stem for path in files(tmp_path)]
    assert names == ["000001-1970-01-02", "000002-1970-01-03", "000003-1970-01-01"]
    position = START
    for expected in ([1], [2], [3], [4], []):
        seqs, position = read(tmp_path, position, max_bytes=1)
        assert seqs == expected


def test_a_line_that_is_still_being_written_is_read_once_it_is_whole(tmp_path, writer):
    writer.write_output(output(1))
    [path] = files(tmp_path)
    line = path.read_bytes()
    path.write_bytes(line[:30])
    seqs, position = read(tmp_path)
    assert seqs == []
    path.write_bytes(line)
    assert read(tmp_path, position)[0] == [1]


@pytest.mark.parametrize("damage", [b'{"kind":"out', b"\0\0\0\n", b"\xff\n", b"[]\n", b"{}\n"])
def test_a_torn_line_is_skipped(tmp_path, writer, damage):
    writer.write_output(output(1))
    with files(tmp_path)[0].open("ab") as file:
        file.write(damage)
    _, position = read(tmp_path)
    successor = JournalWriter(tmp_path)
    successor.write_output(output(2))
    successor.close()
    assert read(tmp_path)[0] == [1, 2]
    assert read(tmp_path, position, max_bytes=1)[0] == [2]


@pytest.mark.parametrize("clear", [lambda path: path.unlink(), lambda path: path.write_text("")])
@pytest.mark.parametrize("restart", [False, True])
def test_shipping_goes_on_after_an_operator_clears_the_files(tmp_path, writer, clear, restart):
    writer.write_output(output(1))
    _, position = read(tmp_path)
    clear(files(tmp_path)[0])
    current = JournalWriter(tmp_path) if restart else writer
    current.write_output(output(2))
    current.close()
    assert read(tmp_path, position)[0] == [2]


def test_an_entry_from_before_a_reboot_is_timed_by_the_wall_clock(tmp_path, writer):
    writer.write_output(output(1))
    [file] = files(tmp_path)
    an_hour_ago = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 3600))
    earlier = {**json.loads(file.read_text()), "boot": "another", "time": an_hour_ago}
    file.write_text(file.read_text() + json.dumps(earlier) + "\n")

    this_boot, last_boot = JournalReader(tmp_path).read(START, 10**6)[0]

    assert this_boot.at == 1.5
    assert lease_clock() - last_boot.at == pytest.approx(3600, abs=60)
