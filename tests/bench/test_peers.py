"""The comparison's arithmetic and verdicts. Its speeds are not tested."""

import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from bench.peers import chart, report, targets, turns, workloads
from bench.peers.__main__ import main
from bench.peers.job import Job, NoFigure
from bench.peers.processes import Client
from bench.peers.systems import bare
from bench.peers.workloads import BURST, CHAIN, MIXED_BURST, Sizes

MS = 10**6
RESULTS = {
    BURST: {
        "Bare loop": [1500, 1400, 1600],
        "Tickwork": [700, 750, 9000],
        "Tickwork, embedded": [5000],
        "Celery, prefork": [310],
        "Celery, threads": [100],
    },
    CHAIN: {
        "Tickwork": [12],
        "Celery, prefork": [7],
        "Celery, threads": [5],
        "Airflow": [1200],
    },
    MIXED_BURST: {
        "Bare loop": [1600],
        "Tickwork": [600],
        "Celery, prefork": [300],
        "Celery, threads": [100],
    },
}


def stamping(times):
    """A system whose jobs began at these milliseconds after its herd's due time."""

    def write(job, *sizes):
        job.file.write_text("".join(f"{100 * 10**9 + time * MS}\n" for time in times))
        return 100

    return SimpleNamespace(name="paper", burst=write, herd=write, chain=write, settle=lambda: None)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "a job's stamps")


def test_figures_come_from_the_stamps(job):
    assert workloads.burst(stamping([20, 0, 5, 40, 30]), job, Sizes(runs=5)) == 100
    assert workloads.chain(stamping([3, 5, 13]), job, Sizes(steps=3)) == pytest.approx(5)
    assert workloads.herd(stamping(range(100, 0, -1)), job, Sizes(schedules=100)) == 99


def test_a_job_that_ran_too_often_or_too_early_gives_no_figure(job):
    with pytest.raises(NoFigure, match="should have run 2 times, and ran 3"):
        workloads.burst(stamping([1, 2, 3]), job, Sizes(runs=2))
    with pytest.raises(NoFigure, match="before it was due"):
        workloads.herd(stamping([-1, 2]), job, Sizes(schedules=2))


def test_each_target_is_judged_by_medians_and_against_the_best_pool():
    assert report.verdicts(targets.judge(RESULTS)).splitlines()[2:] == [
        "| Mixed burst | 0.375 times Bare loop | at least 0.4 | MISSED |",
        "| Mixed burst | 0.800 times Lone burst | at least 0.8 | met |",
        "| Mixed burst | 2.00 times Celery, prefork | at least 1.5 | met |",
        "| Lone burst | 0.500 times Bare loop | at least 0.5 | met |",
        "| Chain, each hop | 2.40 times Celery, threads | at most 1.5 | MISSED |",
    ]


def test_the_table_gives_medians_with_their_range():
    row = report.medians(RESULTS).splitlines()[2]
    assert row.startswith(
        "| Lone burst (runs/s) | **750** (700 to 9,000) | **5,000** (one round) |"
    )


def test_only_a_pool_far_behind_the_default_one_sits_out():
    def sitting_out(workload):
        figures = RESULTS[workload]
        return [name for name in figures if turns.is_outclassed(name, workload, figures)]

    assert sitting_out(BURST) == ["Celery, threads"]
    assert sitting_out(CHAIN) == []


def test_a_bar_that_would_flatten_the_rest_runs_off_the_scale():
    lines = chart.text({CHAIN: RESULTS[CHAIN]}).splitlines()[1:]
    assert [line.count("█") for line in lines] == [40, 23, 17, 40]
    assert ["»" in line for line in lines] == [False, False, False, True]
    assert "1,200 (one round)" in "".join(ElementTree.fromstring(chart.svg(RESULTS)).itertext())


def test_the_bare_loop_runs_each_job_as_often_as_asked(job, tmp_path):
    with bare.running(tmp_path) as loop:
        loop.burst(job, 40)
        loop.chain(job, 3)
    assert len(set(job.stamps(43))) > 1


def test_a_peer_that_exits_is_reported_with_its_log(tmp_path):
    command = [sys.executable, "-c", "input(); exit('no broker')"]
    with Client(command, tmp_path / "peer.log", {}) as peer, pytest.raises(NoFigure) as failure:
        peer.call("send")
    assert str(failure.value) == "peer exited with status 1:\nno broker\n"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--systems=bare,cron"], "'cron' is none of bare, tickwork"),
        (["--workloads="], "'' is none of mixed"),
        (["--runs=1"], "at least 2"),
        (["--rounds=-1"], "at least 1"),
        (["--systems=airflow"], "Airflow needs MySQL 8.4"),
    ],
)
def test_what_cannot_be_measured_is_refused(flags, complaint, monkeypatch, capsys):
    monkeypatch.delenv("TICKWORK_TEST_MYSQLD", raising=False)
    monkeypatch.setattr(sys, "argv", ["peers", *flags])
    with pytest.raises(SystemExit) as ending:
        main()
    assert complaint in f"{ending.value}{capsys.readouterr().err}"
