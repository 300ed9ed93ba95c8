from tests.support.domain import define, request_run
from tests.support.runs import await_end, whole_log
from tests.support.secrets import set_secret
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import variables
from tickwork.core.models import Project, Run


def test_they_stand_above_the_node_and_below_the_task(start_node, tmp_path):
    (tmp_path / "env").write_text("STAGE=node\nSITE=node\n")
    values = {"STAGE": "prod", "OWN": "project", "KEY": "project", "RAW": "${STAGE} $HOME"}
    for name, value in values.items():
        variables.save(Project.named("default"), name, {"value": value}, by="a", now=database_now())
    set_secret("KEY", "the-secret")
    start_node("node-1", f"--env-file={tmp_path}/env")
    job = {
        "command": 'echo "$STAGE,$SITE,$OWN,${#KEY},$RAW"; cat',
        "env": {"OWN": "${OWN}+task"},
        "secrets": ["KEY"],
        "stdin": "${STAGE}:${RAW}",
    }
    run = request_run(define(**job))
    flow = request_run(define("flow", command=None, steps=[{"name": "a", "command": "echo $KEY"}]))

    assert (
        whole_log(await_end(run)) == "prod,node,project+task,10,${STAGE} $HOME\nprod:${STAGE} $HOME"
    )
    assert whole_log(Run.objects.get(parent=await_end(flow))) == "project\n"
