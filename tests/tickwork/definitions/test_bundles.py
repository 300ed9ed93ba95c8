"""`bundle: ./etl` in a file, through the real commands."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bundles import content_of, put_bundle, zip_of
from tests.support.domain import PaperNode, define, request_run
from tests.support.teams import make_project
from tests.tickwork.definitions.support import faults_of, file_with, read_file, write
from tickwork.bundles import patches
from tickwork.core.definitions import bundles, trees
from tickwork.core.models import Blob, Bundle, Run, Task, Token, Tree
from tickwork.definitions import files


def job(bundle, name="job"):
    return {"name": name, "command": "./run.sh", "bundle": bundle}


def names_in(*paths):
    return [task["bundle"] for f in files.read_all(paths, "s") for task in f.as_sent()["tasks"]]


def test_a_folder_is_uploaded_and_then_only_what_changes(cli, project, monkeypatch):
    monkeypatch.setattr(trees, "USUAL_PACK_BYTES", 64 * 1024)
    write("etl/run.sh", "echo one\n")
    write("etl/.gitignore", "*.env")
    write("etl/a.env", "secret")
    for number in range(40):
        Path(f"etl/{number}.dat").write_bytes(random.Random(number).randbytes(5000))
    file, sizes, write_patch = file_with("t.yaml", job("./etl")), [], patches.write

    def measured(files, base, target):
        write_patch(files, base, target)
        sizes.append(target.tell())

    monkeypatch.setattr(patches, "write", measured)

    assert "    + run.sh: 9 bytes with the run bit" in cli("apply", file, "--dry-run")
    assert [model.objects.count() for model in (Blob, Tree, Bundle)] == [0, 0, 0]
    assert "+ bundle etl: 42 added" in cli("apply", file)
    assert "Warning" not in cli.err
    assert "No changes" in cli("apply", file)

    write("etl/run.sh", "echo two\n")
    Path("etl/1.dat").rename("etl/moved.dat")
    preview = cli("apply", file, "--dry-run")
    assert "        - echo one\n        + echo two\n" in preview
    assert "    - 1.dat: 5,000 bytes" in preview
    assert "~ bundle etl: 1 added, 1 changed, 1 removed" in cli("apply", file)

    assert sizes[0] > 200_000 > 500 > sizes[1]
    on_disk = {p.name: p.read_bytes() for p in Path("etl").iterdir() if p.name != "a.env"}
    assert content_of(bundles.find(project, "etl")) == on_disk
    assert put_bundle(project, "etl", on_disk).number == 2
    assert "etl is at version 2" in cli("bundles", "upload", "etl")
    once = cli.json("submit", "./run.sh", "--bundle", "etl")
    assert Run.objects.get(pk=once["id"]).definition.spec.bundle == "etl"


def test_a_folder_is_named_by_its_path(folder):
    for path in ("a/etl", "b/etl", "a/lib/etl", "x", "a/größe"):
        write(f"{path}/run.sh", path)
    Path("a/app.zip").write_bytes(zip_of({"a": ""}))
    given = ["./etl", "etl/", "etl", "lib/etl", "../x", ".", "app.zip", "stored"]
    one = file_with("a/t.yaml", *(job(path, f"j{n}") for n, path in enumerate(given)))
    two = file_with("b/t.yaml", job("./etl"))

    assert names_in(one) == ["etl", "etl", "etl", "lib-etl", "x", "a", "app", "stored"]
    assert names_in(one, two)[::8] == ["a-etl", "b-etl"]
    assert names_in(file_with("a/u.yaml", job("./größe")))[0].startswith("gr_e-")
    named = file_with("b/u.yaml", job("./etl"), bundles=[{"name": "mine", "path": "etl"}])
    assert names_in(named) == ["mine"]

    subprocess.run("git init -q; git remote add origin git@h:team/jobs.git", shell=True, check=True)
    assert names_in(two) == ["b-etl"]
    assert names_in(file_with("t.yaml", job("."))) == ["jobs"]


def test_a_fault_is_shown_at_its_line():
    write("etl/a", "")
    Path("etl/lib").symlink_to("/usr/lib")

    missing = faults_of(file_with("t.yaml", job("./elt")))
    assert missing.startswith("t.yaml:4: ")
    assert "There is no folder elt" in missing
    assert "'lib' leaves the bundle" in faults_of(file_with("t.yaml", job("./etl")))


def test_another_teams_folder_of_the_same_name_is_not_replaced(cli):
    for team in "ab":
        write(f"{team}/etl/run.sh", team)
    cli("apply", file_with("a/t.yaml", job("./etl", "theirs")))

    refusal = cli("apply", file_with("b/t.yaml", job("./etl")), status=2)

    assert "b/t.yaml:4" in refusal
    assert "The task theirs, which is not in these files, uses another bundle" in refusal
    assert Tree.objects.count() == 1


def test_drift_prune_and_restore(cli, project):
    write("etl/run.sh", "one")
    file = file_with("t.yaml", job("./etl"))
    cli("apply", file)
    put_bundle(project, "etl", {"run.sh": "by hand"})
    assert Task.objects.get().drift == "the bundle etl"
    cli("apply", file)
    assert Task.objects.get().drift == ""

    assert "! bundle etl: It is no longer in its file" in cli("apply", file_with(file, "job"))
    assert "- bundle etl" in cli("apply", file, "--prune")
    assert not Bundle.objects.exists()

    cli("applies", "restore", 1, "--yes")
    assert content_of(bundles.find(project, "etl")) == {"run.sh": b"one"}

    cli("apply", file, "--prune")
    assert "Deleted etl" in cli("bundles", "delete", "etl", "--yes")
    assert not Tree.objects.exists()


@pytest.mark.parametrize("where", ["beside", "inline"])
def test_an_export_gives_the_same_bundle_anywhere(cli, project, where):
    digest = put_bundle(project, "etl", {"src/.gitignore": "*", "src/a": "b"}).digest
    cli("apply", file_with("t.yaml", job("etl")))
    if where == "beside":
        cli("export", "-o", "out/all.yaml")
    else:
        write("out/all.yaml", cli("export"))
    other = make_project("other")

    assert "No changes" in cli("apply", "out/all.yaml")
    cli("apply", "out/all.yaml", "--project", "other")
    assert bundles.find(other, "etl").digest == digest


def test_a_dry_run_prints_no_credentials_and_a_viewer_exports_none(cli, project):
    write("etl/.env", "PASSWORD=hunter1\n")
    cli("apply", file := file_with("t.yaml", job("./etl")))
    write("etl/.env", "PASSWORD=hunter2\n")
    assert "hunter" not in cli("apply", file, "--dry-run")
    Token.objects.update(role="viewer", project=project)

    assert "~ .env: 17 bytes" in cli("apply", file, "--dry-run")
    cli("export", "-o", "out/all.yaml")
    assert "For editors alone, and so given by checksum: etl." in cli.err
    assert [path.name for path in Path("out").rglob("*.*")] == ["all.yaml"]
    assert Path("out/all.yaml").read_text() == cli("export")


FLOWS = """from tickwork import Workflow, task
{}
flow = Workflow("w"{})
@flow.step
def greet():
    import helpers.words
    print(helpers.words.HELLO)
"""


@pytest.mark.parametrize(
    ("at_top", "field", "bundle"),
    [("import helpers.words", "", "my jobs"), ("", "", "my jobs"), ("", ", bundle='..'", ".")],
)
def test_a_function_imports_modules_beside_its_file(tmp_path_factory, at_top, field, bundle):
    write("my jobs/helpers/words.py", "HELLO = 'hello'")
    file = read_file(write("my jobs/flows.py", FLOWS.format(at_top, field)))
    [(_, content)], [flow] = file.bundles, file.as_sent()["tasks"]
    copy = shutil.copytree(bundle, tmp_path_factory.mktemp("node") / "a copy")
    path = f"{Path(sys.executable).parent}:{os.defpath}"

    printed = subprocess.check_output(
        flow["steps"][0]["command"],
        shell=True,
        cwd=copy,
        env={"PATH": path, "TICKWORK_BUNDLE": str(copy)},
    )

    assert printed == b"hello\n"
    assert [Path(entry.path).name for entry in content.files.entries] == ["flows.py", "words.py"]
    assert not file.scripts


def test_a_run_says_that_it_started_in_its_bundle(cli, project):
    node = PaperNode()
    put_bundle(project, "etl", {"run.sh": ""})
    run = request_run(define(bundle="etl"))
    node.finish(node.claim()[0])

    assert "a private copy of the bundle" in cli("runs", "show", run.pk)
