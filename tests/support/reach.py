"""Making searches stop after a few rows."""

from tickwork.core.db import scanning


def reach_only(monkeypatch, rows):
    monkeypatch.setattr(scanning, "FIRST_REACH", 1)
    monkeypatch.setattr(scanning, "FURTHER_REACH", rows - 1)
    monkeypatch.setattr(scanning, "SURVEYED", rows - 1)
