"""A real watcher's process behind its relay, with no gateway."""

import os
import signal
from contextlib import contextmanager
from unittest import mock

import psutil

from tests.support.waiting import wait_until
from tickwork.common.errors import Outage
from tickwork.common.loops import Backoff
from tickwork.protocol import FilePattern, FileReceipt, KnownFiles, Watch
from trigger.node import watches
from trigger.runner.isolation import confinement

RIGHTS = {"node_folder": "/", "confinement": "", "protected": {}}


@contextmanager
def relaying(pattern, **rights):
    reports = []

    def report_files(report):
        reports.append(report)
        if len(reports) == 1:
            raise Outage("down")
        return FileReceipt(report.serial + 1, len(report.files))

    link = mock.Mock(backoff=lambda name: Backoff(name, 0.1))
    link.gateway = mock.Mock(report_files=report_files, known_files=lambda *_: KnownFiles())
    watch = Watch(1, [FilePattern(pattern, 0)], user="root" if os.geteuid() == 0 else None)
    relay = watches.Relay(link, "session", watch, RIGHTS | rights, mock.Mock())
    relay.start()
    try:
        wait_until(lambda: reports[1:], "a report")
        yield reports
    finally:
        relay.stop()
        relay.join()


def test_a_watcher_that_hangs_or_dies_is_shown_and_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr(watches, "RESTART_SECONDS", 0.1)
    monkeypatch.setattr(watches, "HUNG_SECONDS", 2)
    with relaying(pattern := f"{tmp_path}/*") as reports:
        [process] = [
            p
            for p in psutil.Process().children()
            if p.status() != "zombie" and pattern in p.cmdline()
        ]
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: "has not answered" in reports[-1].problem, "the hang")
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: not reports[-1].problem, "the recovery")
        process.kill()
        (tmp_path / "a").touch()
        wait_until(lambda: any(report.files for report in reports), "the next watcher's find")
    assert any("signal 9" in report.problem for report in reports)


def test_a_confined_watcher_sees_no_more_than_its_task(tmp_path):
    (hidden := tmp_path / "data").mkdir()
    (hidden / "key").touch()
    (tmp_path / "shut").mkdir(mode=0)
    rights = {"confinement": confinement.NAMESPACES, "protected": {str(hidden): "none"}}
    with relaying(f"{tmp_path}/*/*", **rights) as reports:
        assert reports[-1].files == []
        assert reports[-1].problem.endswith(f"{tmp_path}/shut: Permission denied")
