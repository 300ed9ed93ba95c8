"""A run's private copy, and the result of `setup`."""

import os
from pathlib import Path

from tests.support.waiting import wait_until
from tests.trigger.runner.bundles.support import CRM, Jobs, fill
from tests.trigger.runner.support import needs_root
from trigger.runner.bundles.cache import Cache

FILES = {
    "run.sh": "#!/bin/sh\ncat data/one\n",
    "data/one": "one\n",
    "data/also": Path("one"),
    "helper.py": "WORD = 'helped'",
}
USING = {"DATA": "${TICKWORK_BUNDLE}/data/one"}


def test_each_run_starts_in_a_writable_copy_of_its_own(jobs):
    spoil = "./run.sh; echo two > data/also; cat data/one; rm run.sh; mkdir new; ln -s /etc out"
    assert [jobs.run(FILES, spoil) for _ in range(3)] == ["one\ntwo\n"] * 3
    assert jobs.run(FILES, 'test "$PWD" = "$TICKWORK_BUNDLE/data" && ls', workdir="data") == (
        "also\none\n"
    )
    assert jobs.run(FILES, 'pwd; cat "$DATA"', workdir="/", written_env=USING) == "/\none\n"
    assert "cannot enter the working folder" in jobs.error(FILES, "true", workdir="absent")
    script = jobs.node.script("job.py", "import helper; print(helper.WORD, *open('data/one'))")
    assert jobs.run(FILES, script=script) == "helped one\n\n"

    copy = Path(jobs.run(FILES, "pwd").strip())
    wait_until(lambda: not copy.exists(), "the copy to be removed")
    spares = copy.parents[2] / "copies"
    wait_until(lambda: list(spares.glob("*/run.sh")), "the next copy to be made ahead")


def test_a_damaged_pack_fails_the_run_and_is_fetched_again(jobs):
    bundle = fill(jobs.cache, FILES)
    entry = jobs.cache.hold(bundle.entry)
    for pack in (path for path in entry.files.iterdir() if path.name != bundle.manifest):
        pack.write_bytes(pack.read_bytes().swapcase())

    assert "damaged, and will be fetched again" in jobs.error(FILES, "true")
    assert entry.record() is None
    entry.release()


def test_setup_runs_once_for_all_that_it_could_depend_on(jobs):
    setup = (
        'echo preparing; echo "$MODE ${TICKWORK_RUN_ID:-}${DAY:-}" > made; ln -s "$PWD/made" abs'
    )

    def start(files=FILES, mode="a", day="1", command=setup, **options):
        env = {"MODE": mode, "TICKWORK_RUN_ID": day}
        written = {"ID": "${TICKWORK_RUN_ID}", "DAY": "day-${ID}", "TEMP": "${HOME}/x"}
        show = "cat made abs; echo spoiled > made"
        return jobs.start(files, show, setup=command, env=env, written_env=written, **options)

    logs = list(map(jobs.output_of, [start(day=str(day)) for day in range(8)]))
    assert sum("preparing" in log for log in logs) == 1
    assert all(log.endswith("a \na \n") for log in logs)
    assert jobs.output_of(start()) == "a \na \n"
    changes = [{"files": FILES | {"helper.py": ""}}, {"mode": "b"}, {"command": f"{setup};"}]
    for change in [*changes, {"project": CRM}]:
        assert "preparing" in jobs.output_of(start(**change)), change


def test_a_setup_that_fails_or_lasts_too_long_leaves_nothing(jobs):
    failing = "touch half; echo no such package: left-pad >&2; false\necho goes on"
    assert jobs.error(FILES, "true", setup=failing) == (
        "its setup command failed: it exited with 1. no such package: left-pad"
    )
    assert "more than 0.2 s" in jobs.error(FILES, "true", setup="sleep 60 & wait", seconds=0.2)
    assert jobs.built() == jobs.node.task_processes() == []


def test_a_build_is_frozen_without_a_lease_and_dies_with_its_runner(new_node, index):
    node, jobs = new_node, Jobs(new_node, index)
    node.attach(lease=2)
    ticking = 'while :; do echo >> "$SHARED/beats"; sleep 0.02; done'
    setup = f'test ! -e half; touch half; test -e "$SHARED/beats" || {ticking}'
    jobs.start(FILES, "true", setup=setup)
    wait_until(lambda: node.lease(0.5) or node.beats(), "the build to execute")
    node.wait_for_stillness()
    node.lease(600)
    node.wait_for_beats()

    node.kill_runner_and_spawner()
    node.attach()

    assert node.task_processes() == []
    assert jobs.run(FILES, "ls half", setup=setup).endswith("half\n")


@needs_root
def test_what_is_cached_is_no_tasks_to_change_and_no_other_projects_to_read(jobs):
    secret = jobs.node.folder / "roots-own"
    secret.write_text("for root")
    setup = f"echo $PWD > place; ln -s {secret} file; ln -s {secret.parent} folder; mkfifo pipe"
    place = jobs.run(FILES, "cat place", setup=setup).splitlines()[-1]

    tries = (
        f"cat file; ls folder/; echo > {place}/place; touch {place}/new; chmod 777 {place}; true"
    )
    refusals = jobs.run(FILES, tries, setup=setup).splitlines()
    assert len(refusals) == 5
    assert all("denied" in line or "not permitted" in line for line in refusals)
    assert (secret.stat().st_uid, secret.parent.stat().st_uid) == (0, 0)

    packs = jobs.cache.folder / fill(jobs.cache, FILES).entry / "files"
    tries = f"cat {place}/place; ls {packs}; ls $PWD/../../../copies; true"
    assert jobs.run({"other": ""}, tries, project=CRM).count("Permission denied") == 3


def test_the_cache_evicts_the_least_recently_used_and_never_what_is_held(tmp_path):
    cache = Cache(tmp_path / "cache", most_bytes=250)
    held = {name: cache.hold(name) for name in ("oldest", "old", "new", "newest", "unfinished")}
    for age, name in enumerate(["newest", "new", "old", "oldest"]):
        held[name].complete({"size": 100, "bundle": name})
        os.utime(held[name].path / "lock", (1000 - age, 1000 - age))
    for name in ("old", "new", "newest"):
        held.pop(name).release()
    (cache.folder / "left-by-a-killed-runner").mkdir()

    cache.trim()
    assert sorted(path.name for path in cache.folder.iterdir()) == [
        "newest",
        "oldest",
        "unfinished",
    ]

    for entry in held.values():
        entry.release()
    cache.trim(room=100)
    assert [path.name for path in cache.folder.iterdir()] == ["newest"]
