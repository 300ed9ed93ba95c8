import dataclasses
import json
from typing import get_args

import pytest

from trigger.runner import journal_format, protocol, wire
from trigger.runner.journal import JournalReader, JournalWriter, Output, Position

REQUIRED = {
    "Start": "token run attempt task stop_grace pause_mode max_log",
    "Want": "token state",
    "Kill": "token",
    "Acknowledge": "tokens",
    "Lease": "until granted",
    "Hello": "version runner_id pid tokens",
    "Status": "token started_at phase",
    "Refused": "token",
    "Ended": "token ending started_at ended_at",
}
FIELDS_OF_A_START = {1: 30, 2: 54}


@pytest.mark.parametrize("kind", get_args(wire.Message))
def test_no_message_gains_or_loses_a_required_field(kind):
    required = [
        field.name
        for field in dataclasses.fields(kind)
        if field.default is field.default_factory is dataclasses.MISSING
    ]
    assert required == REQUIRED.get(kind.__name__, "").split()


def test_a_new_field_of_a_start_takes_a_new_version():
    parts = (
        protocol.Start,
        protocol.ScriptFile,
        protocol.Routine,
        protocol.BundleFiles,
        protocol.CacheSettings,
        protocol.ContainerSettings,
    )
    count = sum(len(dataclasses.fields(part)) for part in parts)
    assert count == FIELDS_OF_A_START[protocol.VERSION]


def test_a_reader_stops_before_a_later_format_and_passes_nothing_by(tmp_path, monkeypatch):
    def write(text):
        writer = JournalWriter(tmp_path)
        writer.write_output(Output("t", 1, 1, "task", 1, 0.0, "stdout", "", text))
        writer.close()

    def read(position):
        entries, after = reader.read(position, 10**6)
        return [entry.text for entry in entries], after

    reader, later = JournalReader(tmp_path), journal_format.FORMAT + 1
    write("before")
    assert (
        json.loads(next(tmp_path.glob("journal/*.jsonl")).read_text())["format"]
        == journal_format.FORMAT
    )
    assert not journal_format.mismatch(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("trigger.runner.journal.FORMAT", later)
        write("later")
    write("after")

    texts, position = read(Position(0, 0))
    assert (texts, read(position)) == (["before"], ([], position))
    assert f"format {later}" in journal_format.mismatch(tmp_path)

    monkeypatch.setattr(journal_format, "FORMAT", later)
    assert read(position)[0] == ["later", "after"]
