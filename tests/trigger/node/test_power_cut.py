"""What the gateway knows of a journal must be on the node's disk first."""

import os
from types import SimpleNamespace

from tickwork.protocol import JournalPosition
from trigger.node.shipper import Shipper
from trigger.runner.journal import JournalReader, JournalWriter, Output


def test_a_files_number_is_on_the_disk_before_a_position_in_it_is_stored(tmp_path, monkeypatch):
    steps = []
    monkeypatch.setattr(os, "fsync", lambda fd: steps.append(os.path.realpath(f"/dev/fd/{fd}")))
    gateway = SimpleNamespace(
        journal_position=lambda journal: JournalPosition(journal, 0, 0),
        append_logs=lambda batch: steps.append(batch.after.file),
    )
    shipper = Shipper(gateway, tmp_path, SimpleNamespace(at=lambda instant: instant))
    for lines in (2, 1):  # Each runner begins a file.
        journal = JournalWriter(tmp_path)
        for seq in range(1, lines + 1):
            journal.write_output(Output("token", 1, 1, "task", seq, 0.0, "stdout", "", "text"))
            shipper.step()
        journal.close()

    synced = [str(tmp_path / "journal/id"), str(tmp_path / "journal")]
    assert steps == [*synced, 1, 1, *synced, 2]


def test_an_id_that_never_reached_the_disk_is_made_again(tmp_path):
    JournalWriter(tmp_path)
    (tmp_path / "journal/id").write_text("")
    JournalWriter(tmp_path)
    made = JournalReader(tmp_path).journal_id
    JournalWriter(tmp_path)
    assert (len(made), JournalReader(tmp_path).journal_id) == (32, made)
