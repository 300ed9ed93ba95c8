"""Files and boots on real nodes of both kinds."""

import os
import signal
from contextlib import suppress

import psutil

from tests.support.domain import define, fresh
from tests.support.waiting import wait_until
from tests.trigger.runner.support import needs_root
from tickwork.core.db.clock import database_now
from tickwork.core.models import Node, Run, SeenFile
from tickwork.core.reports import file_watches


def booted(cluster, boot_id):
    """A wrapper for a node, as if a system container had just started around it."""
    (file := cluster.folder / "boot_id").write_text(boot_id)
    script = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, str(file)]


def is_watcher(process):
    with suppress(psutil.Error):
        return "trigger.watcher" in " ".join(process.cmdline())


def watchers_of(role):
    return list(filter(is_watcher, psutil.Process(role.process.pid).children()))


@needs_root
def test_each_file_and_each_boot_starts_one_run(cluster, start_node):
    (inbox := cluster.shared / "in").mkdir()
    (shut := cluster.shared / "shut").mkdir(mode=0o700)
    (shut / "secret.csv").touch()
    on = [{"file": f"{folder}/*.csv", "settle": 0.5} for folder in (inbox, shut)]
    command = f'echo "$(cat "$TICKWORK_EVENT_FILE")" >> {cluster.shared}/read'
    task = define(command=command, on=on)
    define("warm", command=f"echo $TICKWORK_NODE >> {cluster.shared}/booted", on=["boot"])

    def await_read(*texts):
        wait_until(lambda: sorted(cluster.lines("read")) == sorted(texts), f"runs for {texts}")

    (inbox / "there before.csv").write_text("before")
    one = start_node("one", wrapper=(wrapper := booted(cluster, "first")))
    await_read("before")
    assert [watcher.username() for watcher in watchers_of(one)] == ["nobody"]
    assert file_watches.problems(fresh(task), database_now()) == [
        f"on node one, the user nobody cannot read the folder {shut}: Permission denied"
    ]

    two = start_node("two", wrapper=wrapper)
    (inbox / "odd\n\udcff.csv").write_text("odd")
    (inbox / "there before.csv").chmod(0o664)
    wait_until(lambda: SeenFile.objects.count() == 4, "both nodes to see both files")
    await_read("before", "odd")

    watchers = watchers_of(one) + watchers_of(two)
    two.send(signal.SIGTERM)
    two.wait()
    one.kill()
    wait_until(lambda: not any(map(is_watcher, watchers)), "the watchers to end with their nodes")
    old = (inbox / "there before.csv").stat()
    (inbox / "part").write_text("after!")
    os.utime(inbox / "part", ns=(old.st_atime_ns, old.st_mtime_ns))
    (inbox / "part").rename(inbox / "there before.csv")
    one.start()
    await_read("before", "odd", "after!")
    assert cluster.lines("booted") == ["one"]

    define(command=command, on=on, paused=True)
    wait_until(lambda: not watchers_of(one), "the watcher to be stopped")
    (inbox / "meanwhile.csv").write_text("paused")
    define(command=command, on=on, paused=False)
    await_read("before", "odd", "after!", "paused")

    (cluster.folder / "boot_id").write_text("second")
    two.start()
    wait_until(lambda: cluster.lines("booted") == ["one", "two"], "the second boot's run")
    assert Node.objects.get(name="two").boot == "second"
    assert Run.objects.filter(task=task).count() == 4
    assert "Traceback" not in one.output + two.output
