"""The lease, and that no container is left, whatever becomes of the runner or the engine."""

import pytest

from tests.support.waiting import wait_until
from tests.trigger.runner.containers.conftest import in_containers
from tests.trigger.runner.support import BEATING, shorten
from trigger.runner.protocol import Kill


def hang_engine_on(node, engine, commands):
    """These commands wait while the file that is returned exists, and say so in `hanging`."""
    hangs, program = node.shared / "hangs", node.shared / "engine"
    wait = f"while [ -e {hangs} ]; do : > {node.shared}/hanging; sleep 0.1; done"
    check = f'case " $* " in *\\ {commands}\\ *) {wait};; esac'
    program.write_text(f'#!/bin/sh\n{check}\nexec {engine.program} "$@"')
    program.chmod(0o755)
    node.engine = [str(program), *engine.command[1:]]
    return hangs


def wait_for_removal(node, engine):
    wait_until(lambda: not node.notes(), "the containers to be removed")
    assert not engine.containers()


@pytest.mark.parametrize("use_cgroups", [True, False])
def test_freezing_thawing_and_killing_need_no_engine(engine, monkeypatch, use_cgroups):
    shorten(monkeypatch, "containers.container", "REMOVAL_SECONDS", 0.1)
    with in_containers(engine, monkeypatch, use_cgroups) as node:
        hangs = hang_engine_on(node, engine, "*")
        node.attach(lease=2)
        token = node.start(BEATING)
        wait_until(lambda: node.lease(2) or node.beats(), "the task to execute")
        hangs.touch()

        node.wait_for_stillness()
        node.lease(600)
        node.wait_for_beats()
        node.want(token, "paused")
        node.wait_for_stillness()
        beats = node.beats()
        node.client.send(Kill(token=token))

        assert node.ended(token).ending == "lease_lost"
        assert (node.beats(), node.task_processes()) == (beats, [])
        hangs.unlink()
        wait_for_removal(node, engine)


def test_a_container_that_the_engine_starts_late_executes_nothing(new_node, engine, monkeypatch):
    shorten(monkeypatch, "containers.container", "REMOVAL_SECONDS", 0.1)
    (hangs := hang_engine_on(new_node, engine, "run")).touch()
    new_node.attach()
    token = new_node.start(BEATING)
    wait_until((new_node.shared / "hanging").exists, "the engine to hang")

    new_node.want(token, "stopped")
    assert new_node.ended(token).ending == "stopped"
    hangs.unlink()

    wait_for_removal(new_node, engine)
    assert not new_node.beats()


def test_a_start_that_its_runner_does_not_live_to_see_is_finished_and_undone(node, engine):
    (hangs := hang_engine_on(node, engine, "run")).touch()
    node.start(BEATING)
    wait_until((hanging := node.shared / "hanging").exists, "the engine to hang")

    node.client.kill()
    node.attach()
    hanging.unlink()
    wait_until(hanging.exists, "the engine's command to have been spared")
    hangs.unlink()

    wait_for_removal(node, engine)
    assert not node.beats()


def test_containers_go_with_their_runner_though_no_other_comes(node, engine):
    node.start("timeout 300 sleep 300; true")
    paused = node.start("setsid sleep 300 & wait")
    node.sleepers(2)
    node.want(paused, "paused")
    node.status(paused, phase="paused")

    node.kill_runner_and_spawner()

    wait_for_removal(node, engine)
    assert not node.task_processes()


def test_a_new_runner_answers_only_when_they_are_dead_though_the_engine_hangs(node, engine):
    hangs = hang_engine_on(node, engine, "*")
    node.start("timeout 300 sleep 300; true")
    paused = node.start("setsid sleep 300 & wait")
    node.sleepers(2)
    node.want(paused, "paused")
    node.status(paused, phase="paused")
    hangs.touch()
    [helper] = [
        each for each in node.runner.children() if "containers.helper" in str(each.cmdline())
    ]
    helper.kill()
    wait_until(lambda: not helper.is_running(), "the helper to be reaped")

    node.kill_runner_and_spawner()
    wait_until(lambda: len(node.task_processes()) == 2, "all but the frozen one to die")
    node.attach()

    assert not node.task_processes()
    hangs.unlink()
    wait_for_removal(node, engine)
