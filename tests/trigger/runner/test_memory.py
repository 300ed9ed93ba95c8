"""A real runner holds tasks to their memory, by whichever means this machine has."""

import signal

from tests.trigger.runner.support import pass_time, temporary_node
from trigger.runner.protocol import Ended

MIB = 1024 * 1024


def holding(mebibytes):
    return f"""python3 -c 'import time; b = b"x" * {mebibytes * MIB}; time.sleep(300)'"""


def test_the_whole_tree_counts_and_is_killed_alone(each_node):
    bystander = each_node.start("exec sleep 300", memory=64 * MIB)
    [sleeper] = each_node.sleepers(1)
    three = f"trap '' TERM; (setsid {holding(25)} &); {holding(25)} & {holding(25)}"
    ended = each_node.run(three, memory=72 * MIB)
    assert (ended.ending, ended.signal) == ("memory", signal.SIGKILL)
    assert 72 * MIB <= ended.peak_memory < 128 * MIB
    assert each_node.task_processes() == [sleeper]
    assert not each_node.heard(Ended, bystander)


def test_pages_that_forks_share_count_once_and_files_and_untouched_ones_not_at_all(node):
    program = f"""
import mmap, os, time
shared, untouched = b"x" * {40 * MIB}, mmap.mmap(-1, {500 * MIB})
with open("file", "wb+") as file:
    file.truncate({100 * MIB})
    mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    on_disk = os.popen("stat -f -c %T .").read().strip() != "tmpfs"
    sum(mapped[at] for at in range(0, len(mapped) * on_disk, 4096))
os.fork(), os.fork()
print("forked")
time.sleep(300)
"""
    token = node.start(script=node.script("forks.py", program), memory=80 * MIB)
    node.wait_for_log(token, "forked")
    pass_time(1)
    node.want(token, "stopped")
    assert node.ended(token).ending == "stopped"


def test_a_process_cannot_hide_its_memory_from_the_watch():
    program = f"""
import ctypes, mmap, threading, time
libc = ctypes.CDLL(None)
libc.prctl(4, 0, 0, 0, 0)  # Not dumpable.

def hold():
    time.sleep(0.1)
    shared = mmap.mmap(-1, {64 * MIB})
    shared[::4096] = b"x" * {64 * MIB // 4096}
    time.sleep(300)

threading.Thread(target=hold).start()
libc.pthread_exit(None)
"""
    with temporary_node(use_cgroups=False) as node:
        node.attach()
        assert node.client.hello.enforcement == "watch"
        ended = node.run(script=node.script("hides.py", program), memory=48 * MIB)
        assert ended.ending == "memory"


def test_the_limit_holds_during_the_grace_of_a_stop(node):
    command = f"""hold() {{ {holding(64)}; }}; trap hold TERM; echo ready; sleep 300 & wait"""
    token = node.start(command, memory=32 * MIB, stop_grace=600)
    node.wait_for_log(token, "ready")
    node.sleepers(1)
    node.want(token, "stopped")
    ended = node.ended(token)
    assert (ended.ending, ended.signal) == ("stopped", signal.SIGKILL)
