"""The commands of the guide to CI, in a real repository, each with the token that it is given."""

import os
import re
import shlex
from pathlib import Path

from tests.docs.test_links import ROOT
from tests.support.commands import Commands
from tests.support.domain import PaperNode, request_run
from tests.tickwork.definitions.test_commits import commit_all
from tickwork.core.definitions import tasks
from tickwork.core.models import Apply, BundleVersion, Project
from tickwork.spec import yaml_text

GUIDE = (ROOT / "docs/guides/ci.md").read_text(encoding="utf-8")
DEFINITIONS, WORKFLOW = re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)
SETTING_UP, GOING_BACK = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)


def test_the_guide_works_from_a_pull_request_to_a_restore(project, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    cli, node = Commands(monkeypatch, capsys), PaperNode()
    superuser, jobs = os.environ["TICKWORK_TOKEN"], yaml_text.read(WORKFLOW.encode()).data["jobs"]
    tokens = {}
    for words in map(shlex.split, SETTING_UP.splitlines()):
        tokens[f"{words[3]}_{words[-1]}"] = cli(*words[1:]).strip()

    def run_job(name):
        for step in jobs[name]["steps"]:
            if step.get("run", "").startswith("tickwork"):
                secret = re.fullmatch(r"\$\{\{ secrets\.(\w+) }}", step["env"]["TICKWORK_TOKEN"])[1]
                place = jobs[name].get("environment")
                monkeypatch.setenv(
                    "TICKWORK_TOKEN", tokens[f"deploy_{place}" if place else secret.lower()]
                )
                cli(*shlex.split(step["run"])[1:])
        monkeypatch.setenv("TICKWORK_TOKEN", superuser)

    def merge(code):
        Path("etl/main.py").write_text(code)
        commit, before = commit_all(tmp_path), Apply.objects.count()
        run_job("check")
        assert "bundle etl" in cli.out
        assert Apply.objects.count() == before
        run_job("staging")
        run_job("production")
        return commit

    def start():
        run = request_run(tasks.find(Project.named("production"), "etl"))
        node.finish(node.claim()[0])
        return run.pk

    Path("etl").mkdir()
    Path("tasks.yaml").write_text(DEFINITIONS)
    good, runs = merge("print('good')"), [start()]
    bad = merge("print('bad')")
    runs.append(start())
    listed, shown, planned, _ = (cli(*shlex.split(line)[1:]) for line in GOING_BACK.splitlines())
    runs.append(start())

    assert re.search(rf"2 .* token deploy +{bad[:12]} +updated bundle etl\n", listed)
    assert f"{good}\n" in shown
    assert "~ bundle etl" in planned
    assert "~ main.py" in planned
    assert [cli.json("runs", "show", run)["ran"]["commit"] for run in runs] == [good, bad, good]
    versions = BundleVersion.objects.filter(bundle__project__name="production").order_by("number")
    assert versions[0].digest == versions[2].digest != versions[1].digest
    assert Project.named("production").variable_values == {"STAGE": "prod"}

    Path("etl/untracked.py").write_text("")
    run_job("staging")
    assert f"{bad[:12]}-dirty" in cli("applies", "--project", "staging")
