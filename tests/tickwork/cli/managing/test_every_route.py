"""Each route of the API is called by a command that is run here, or has a reason why none does."""

import shlex
from pathlib import Path

from django.contrib.auth.models import User

from tests.support.agents import enrol, join_token
from tests.support.artifacts import leave
from tests.support.domain import PaperNode, define, request_run
from tests.webui.api.support import ship
from tickwork.core.db.clock import database_now
from tickwork.core.gateway import nodes
from tickwork.core.models import Alert, JoinToken, Node
from webui.api.tokens import inputs_by_route
from webui.api.v1 import _MODULES

# For each: the route that a command calls to the same end, and why it takes that one.
WITHOUT_A_COMMAND = {
    "PUT P/tasks/{name}": ("POST P/apply", "`apply` saves a whole file or nothing."),
    "POST P/tasks/{name}/pause": ("POST P/task-actions", "`tasks pause` takes many tasks."),
    "POST P/tasks/{name}/resume": ("POST P/task-actions", "`tasks resume` takes many tasks."),
    "POST P/runs/batch": ("POST P/runs", "A batch is for programs. People `submit` one run."),
    "GET /runs/{id}/log": ("GET /runs/{id}/log/chunks", "`logs` can go on after a lost answer."),
    "GET P/bundles/{name}": ("GET P/bundles/{name}/versions/{number}", "It names what it saved."),
    "GET P/scripts/{name}": ("GET P/export/scripts/{name}", "`scripts show` reads in parts."),
    "GET P/scripts/{name}/versions/{number}": (
        "GET P/export/scripts/{name}",
        "`scripts show --version` reads in parts.",
    ),
}

# After `=>` stands a part of what the command prints.
TOUR = """
    projects create shop --quota running=2 => Created the project shop.
    projects edit shop --weight 3 => Saved
    projects => shop
    projects show shop => running=2
    quotas --project shop => running
    projects delete shop --yes => Deleted
    members add ana --role viewer => Added ana to default as viewer.
    members edit ana --role editor => was viewer, and is editor.
    members list => editor
    members remove ana --yes => Removed ana
    token create ci --role viewer => tw_
    token list => viewer
    token revoke ci --yes => Revoked the viewer token ci
    secrets set KEY --file value.txt => Set the secret KEY of default.
    secrets => KEY
    artifacts list {failed} => core.txt
    artifacts download {failed} core.txt => Saved core.txt
    artifacts latest maker out.txt => Saved out.txt
    secrets delete KEY --yes => Deleted
    variables set STAGE prod => Set the variable STAGE of default.
    variables => prod
    variables show STAGE => prod
    variables delete STAGE --yes => Deleted
    locks set db --capacity 3 => has the capacity 3. No task names it.
    locks => db
    locks show db => 3
    locks delete db --yes => Deleted
    calendars create closed --date 2030-08-16 => Created
    calendars => closed
    calendars show closed => 2030-08-16
    calendars delete closed --yes => Deleted
    channels create ops --url-file url.txt => Created the channel ops (webhook)
    channels => webhook
    channels show ops => all but output
    channels test ops => Delivered a test to ops.
    channels delete ops --yes => Deleted
    alerts => failed
    alerts show {alert} => open
    alerts acknowledge {alert} => acknowledged by token deploy
    scripts upload value.txt --name a.sh => version 1
    scripts upload url.txt --name a.sh => version 2
    bundles upload etl => etl is at version 1
    bundles upload lib --name etl => etl is at version 2
    bundles versions etl => token deploy
    bundles files etl --version 1 => main.py
    bundles show etl main.py --version 1 => print(1)
    bundles download etl => Saved version 2 of etl as etl.tar.gz.
    bundles restore etl 1 => etl is at version 3
    bundles delete etl --version 2 --yes => Deleted version 2
    bundles => etl
    bundles delete etl --yes => Deleted etl
    scripts versions a.sh => token deploy
    scripts show a.sh --version 1 => hunter2-horse
    scripts restore a.sh 1 => a.sh is at version 3
    scripts delete a.sh --version 2 --yes => Deleted version 2
    scripts => a.sh
    scripts delete a.sh --yes => Deleted a.sh
    apply tasks.yaml => big.sh
    applies => created task big
    applies show 1 => big.sh
    applies restore 1 => No changes
    import-crontab crontab --node node-1 => 29th of February
    export => name: job
    tasks => job
    tasks show job => @yearly
    tasks versions job => tester
    tasks show job --version 1 => true
    tasks restore job 1 => job is at version 3
    tasks replace-ping-url watched --yes => /ping/default/
    tasks take-over watched --command true => Remove the line
    tasks pause job => Paused job.
    why job => job is
    tasks events job => No event of job
    backfill job --start 2020-01-01 --end 2020-01-02 --dry-run => UTC: 2.
    backfill job --start 2020-01-01 --end 2020-01-02 => Queued 2 of 2
    run job => is queued
    submit 'echo once' => is queued
    runs => failed
    runs show {failed} => true
    logs {failed} => disk full
    search-logs DISK => disk full
    rerun {failed} => is queued
    runs rerun {failed} => repeats run {failed}.
    pause {queued[0]} => paused
    resume {queued[0]} => queued
    stop {queued[0]} => stopped
    withdraw {queued[1]} => stopped
    runs show {asking[0]} => Ship it?
    approve {asking[0]} --comment fine => approved by token deploy: fine
    reject {asking[1]} => rejected by token deploy
    runs stop {queued[2]} --yes => Asked run {queued[2]} to stop.
    tasks delete waits --yes => Deleted the task waits.
    nodes hold --reason upgrade => On hold by token deploy (upgrade)
    nodes => node-1
    nodes release => Released
    nodes drain node-1 => draining
    nodes undrain node-1 => alive
    nodes move node-1 --group gpu => takes the runs of gpu.
    nodes move node-1 --reset => takes the runs of default.
    nodes dismiss gone => stopped
    nodes join-token --group edge => --join-token twj_
    nodes join-tokens => 0/1
    nodes withdraw-token {join_token} --yes => Withdrew
    nodes upgrade far => Asked far to upgrade.
    nodes revoke far --yes => Revoked the agent far.
    nodes remove far --yes => Removed
    events => node:gone
    audit --action task => task.delete
    audit --all-projects --action project => project.delete
    statistics --since 2026-01-01 => Executions
    statistics --rank slowest --json => [
    usage --json => [
    usage --all-projects --json => [
"""


def test_each_route_has_a_command_or_a_reason(cli, receiver):
    known = prepare(receiver)

    for line in TOUR.strip().format(**known).splitlines():
        command, expected = line.split(" => ")
        assert expected in cli(*shlex.split(command)), command
    silence = cli.json("alerts", "silence", known["alert"], "--for=1h", "--reason=known")
    assert "known" in cli("alerts", "silences")
    assert "Ended" in cli("alerts", "unsilence", silence["id"])

    routes = inputs_by_route(module.router for module in _MODULES).keys()
    assert routes - cli.routes == WITHOUT_A_COMMAND.keys()
    assert {instead for instead, _ in WITHOUT_A_COMMAND.values()} <= cli.routes


def prepare(receiver):
    User.objects.create_user("ana")
    paper, gone = PaperNode(), PaperNode("gone", groups=["other"])
    nodes.declare_crashed(gone.session_id, beats=1, now=database_now())
    define(cron="@daily")
    define("watched", command=None, cron="@yearly", ping={})
    failed = request_run(define(cron="@yearly"))
    (attempt,) = paper.claim()
    ship(attempt, "disk full\n")
    leave(attempt, {"core.txt": b"dump"})
    request_run(define("maker", group="makers"))
    maker = PaperNode("maker", groups=["makers"])
    (made,) = maker.claim()
    leave(made, {"out.txt": b"made"})
    maker.finish(made)
    paper.finish(attempt, exit_code=1, log_chunks=1)
    files = {
        "value.txt": "hunter2-horse",
        "url.txt": receiver.url,
        "crontab": "0 0 29 2 * true\n",
        "big.sh": "true\n" * 200_000,
        "tasks.yaml": "tasks: [{name: big, script: big.sh, bundle: ./lib}]",
        "etl/main.py": "print(1)",
        "lib/lib.sh": "true",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    queued = [request_run(define("waits")).pk for _ in range(3)]
    steps = [{"name": name, "approval": {"message": "Ship it?"}} for name in "ab"]
    flow = request_run(define("flow", command=None, steps=steps))
    paper.open_parents()
    asking = [run.pk for run in flow.children.all()]
    enrol("far")
    Node.objects.filter(name="far").update(version="1.0.9")
    join_token()
    rows = {"alert": Alert.objects.get(event="failed"), "join_token": JoinToken.objects.get(used=0)}
    return {"failed": failed.pk, "queued": queued, "asking": asking} | {
        name: row.pk for name, row in rows.items()
    }
