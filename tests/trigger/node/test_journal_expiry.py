import importlib
import time
from types import SimpleNamespace

import pytest
from django.core.exceptions import ImproperlyConfigured

from settings import journal as journal_settings
from tests.support.domain import PaperNode
from tests.trigger.node.support import gateway_of, shipper_of
from trigger.node import journal_expiry
from trigger.runner import journal
from trigger.runner.journal import JournalReader, JournalWriter, Output


@pytest.fixture
def write(project, tmp_path, monkeypatch):
    """Adds so many files of 0.4 MiB."""
    monkeypatch.setattr(journal, "FILE_BYTES", 1)
    PaperNode()
    writer = JournalWriter(tmp_path)

    def add(files):
        for _ in range(files):
            writer.write_output(Output("t", 1, 1, "job", 1, 0.0, "stdout", "", "x" * 420_000))

    yield add
    writer.close()


def left_after_expiry(folder, days_later=0, mib=1024):
    node = SimpleNamespace(folder=folder, journal_days=14, journal_mib=mib)
    journal_expiry.expire(gateway_of(), node, time.time() + days_later * journal_expiry.DAY)
    return list(JournalReader(folder).files())


def ship(folder):
    shipper_of(folder).catch_up()


def test_old_files_go_but_never_the_newest_nor_what_is_unshipped(write, tmp_path):
    write(3)
    assert left_after_expiry(tmp_path, days_later=15) == [1, 2, 3]
    ship(tmp_path)
    write(2)
    assert left_after_expiry(tmp_path, days_later=13) == [1, 2, 3, 4, 5]
    assert left_after_expiry(tmp_path, days_later=15) == [3, 4, 5]
    ship(tmp_path)
    assert left_after_expiry(tmp_path, days_later=15) == [5]


def test_the_oldest_files_go_until_the_journal_fits(write, tmp_path):
    write(5)
    assert left_after_expiry(tmp_path, mib=1) == [1, 2, 3, 4, 5]
    ship(tmp_path)
    assert left_after_expiry(tmp_path, mib=1) == [4, 5]


@pytest.mark.parametrize("text", ["-1", "1.5", "7d", "²", "9" * 10])
def test_a_bad_setting_is_named(monkeypatch, text):
    monkeypatch.setenv("TICKWORK_JOURNAL_DAYS", text)
    with pytest.raises(ImproperlyConfigured, match="TICKWORK_JOURNAL_DAYS must be a whole number"):
        importlib.reload(journal_settings)
