"""Two teams under an `up` that is not root, on kernels with more or fewer ways to confine."""

import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import migrated, ordinary_user, plain_http
from tests.support.bundles import tar_of
from tests.support.packages import serving_index
from tests.support.up import Up
from tests.support.waiting import wait_until
from trigger.node import protected
from trigger.runner.isolation import landlock

PRIVATE = "only-for-project-a"


class Teams:
    def __init__(self, up, home):
        self.up, self.home, self.data = up, home, home / ".local/share/tickwork"
        self.tokens = {"root": up.token}
        for name in "ab":
            up.api("PUT", f"/projects/{name}", json={})
            made = up.api("POST", f"/projects/{name}/tokens", json={"name": "ci", "role": "editor"})
            self.tokens[name] = made.json()["token"]

    def ask(self, who, method, path, **options):
        headers = {"Authorization": f"Bearer {self.tokens[who]}"}
        url = f"{self.up.url}/api/v1{path}"
        return plain_http.request(method, url, headers=headers, **options).raise_for_status()

    def start(self, project, by=None, **job):
        return self.ask(by or project, "POST", f"/projects/{project}/runs", json=job).json()["id"]

    def read(self, run):
        return self.up.api("GET", f"/runs/{run}").json()

    def end_of(self, run):
        def if_complete():
            found = self.read(run)
            return found["finished_at"] and found["attempts"][-1]["log_complete"] and found

        return wait_until(if_complete, f"run {run} to end")

    def log(self, run):
        ended, log = self.end_of(run), self.up.api("GET", f"/runs/{run}/log").text
        assert ended["state"] == "succeeded", (ended["reason"], log)
        return log


@contextmanager
def teams(*flags, lacking=()):
    home = Path(tempfile.mkdtemp(prefix="ordinary-", dir="/var/tmp")).resolve()
    (home / "reports").mkdir()
    (home / "notes").write_text("mine\n")
    (home / "lib").mkdir()
    (home / ".local/share").mkdir(parents=True)
    migrated.copy_sqlite(home / ".local/share/tickwork")
    ordinary_user.give(home)
    settings = {"HOME": str(home), "TICKWORK_HOME": "", "PYTHONPATH": str(home / "lib")}
    try:
        with Up(home, *flags, wrapper=ordinary_user.wrapper(*lacking), settings=settings) as up:
            yield Teams(up, home)
    finally:
        shutil.rmtree(home)


@pytest.fixture(scope="module", params=["namespaces", "landlock"])
def way(request):
    return request.param


@pytest.fixture(scope="module")
def confined(way):
    with teams(lacking={"namespaces", "landlock"} - {"landlock", way}) as made:
        yield made


def test_a_task_reaches_neither_the_installation_nor_another_projects_run(confined):
    confined.ask("a", "PUT", "/projects/a/secrets/TOKEN", json={"value": PRIVATE})
    text = 'echo $TOKEN > notes; echo a=1 > "$TICKWORK_OUTPUT"; echo "$$ $PWD $0"; exec sleep 300'
    confined.ask("a", "PUT", "/projects/a/scripts/job.sh", content=text)
    theirs = confined.start("a", script="job.sh", secrets=["TOKEN"])
    confined.up.await_output(theirs, "job.sh\n")
    pid, folder, script = confined.up.api("GET", f"/runs/{theirs}/log").text.split()
    pids = [process.pid for process in [confined.up.role.process, *confined.up.processes()]]
    assert int(pid) in pids
    files = [
        path for path in confined.data.rglob("*") if path.is_file() and "sdk" not in path.parts
    ]
    names = {"secret_key", "tickwork.sqlite3", "client.json", "notes", "outputs", "job.sh"}
    assert {path.name for path in files} >= names
    files += [f"/proc/{pid}/cwd/notes", f"/proc/{pid}/root{script}"]
    files += [f"/proc/{each}/{name}" for each in pids for name in ("environ", "mem")]
    [socket] = confined.data.rglob("runner.sock")
    connect = "import socket, sys; s = socket.socket(1); s.connect(sys.argv[1]); assert s.recv(9)"
    probe = f"""
        exec 2>/dev/null
        for path in {shlex.join(map(str, files))}; do
            (: < $path) && echo "reads $path"
            (: >> $path) && echo "writes $path"
            ln $path linked && echo "links $path"
        done
        for path in {confined.data} {folder} {confined.home}/lib; do
            touch $path/planted && echo "adds to $path"
        done
        for path in {confined.data} {confined.home}/.local {confined.home}/lib; do
            mv $path $path.moved && echo "moves $path"
        done
        (: <> {folder}/../../control) && echo "opens its pipe"
        python3 -c '{connect}' {socket} && echo "orders the runner"
        unshare -Urm sh -c 'umount -l {confined.data}; cat {confined.data}/secret_key'
        """
    if landlock.version() >= landlock.SIGNALS_VERSION:
        probe += "".join(f'kill -0 {each} && echo "signals {each}"\n' for each in pids)

    assert confined.log(confined.start("b", command=f"{probe}\necho done")) == "done\n"
    assert confined.read(theirs)["state"] == "running"
    confined.ask("a", "POST", f"/runs/{theirs}/stop")


def test_no_task_changes_what_is_cached_and_no_other_project_reads_it(confined):
    with serving_index() as index:
        user, password = index.LOGIN
        listed = f"-i http://{user}:${{PASSWORD}}@{index.host}/private\napple\n"
        archive = tar_of({"requirements.txt": listed, "code.txt": PRIVATE})
        confined.ask("a", "PUT", "/projects/a/bundles/job", content=archive)
        confined.ask("a", "PUT", "/projects/a/secrets/PASSWORD", json={"value": password})
        job = {"bundle": "job", "setup": "apple > made", "secrets": ["PASSWORD"]}
        job["env"] = {"PIP_CONFIG_FILE": "/dev/null"}
        moving = "import os, apple; os.rename('made', os.environ['TICKWORK_ARTIFACTS'] + '/made')"
        confined.log(confined.start("a", command=f"python3 -c {shlex.quote(moving)}", **job))
    names = ("apple.py", "code.txt", "made", "record.json")
    wait_until(lambda: list(confined.data.rglob("copies/*/made")), "the next copy")
    files = [str(path) for name in names for path in confined.data.rglob(name)]
    assert len(files) >= 8
    loop = f"exec 2>/dev/null; for path in {shlex.join(files)}; do"

    reading = f'{loop} (: < $path) && echo "reads $path"; done; true'
    assert confined.log(confined.start("b", command=reading)) == ""
    writing = f'{loop} chmod u+w $path; (: >> $path) && echo "writes $path"; done; cat made'
    assert confined.log(confined.start("a", command=writing, **job)) == "apple 2\n"


def test_a_routine_is_confined_too(confined):
    url = f"sqlite:///{confined.data}/tickwork.sqlite3"
    confined.ask("b", "PUT", "/projects/b/secrets/DB", json={"value": url})
    run = confined.start("b", sql={"connection": "DB", "statements": "SELECT 1 FROM auth_user"})
    assert "unable to open database" in confined.end_of(run)["reason"]


def test_a_job_still_has_its_users_files_and_all_that_tickwork_gives_it(confined, way):
    script = f"""
        set -e
        cd {confined.home}
        cat notes /dev/stdin; echo more >> notes
        mkdir reports/new; echo report > reports/new/a; mv reports/new/a reports/b; cat reports/b
        {"echo new > new; rm new" if way == "namespaces" else ""}
        rm "$(mktemp)"; ls >/dev/null
        cd "$OLDPWD"; echo own > own; cat own > /dev/stdout
        python3 -c 'import os; os.rename("own", os.environ["TICKWORK_ARTIFACTS"] + "/kept")'
        sleep 300 & kill $!
        python3 -c 'from tickwork.sdk import progress; progress(0.5)'
        echo a=1 > "$TICKWORK_OUTPUT"
        """
    confined.ask("b", "PUT", "/projects/b/scripts/own.sh", content=script)
    run = confined.start("b", script="own.sh", stdin="input\n")
    assert confined.log(run) == "mine\ninput\nreport\nown\n"
    ended = confined.read(run)
    assert (ended["outputs"], ended["attempts"][0]["progress"]) == ({"a": "1"}, 0.5)
    [kept] = confined.ask("b", "GET", f"/runs/{run}/artifacts").json()["items"]
    assert (kept["name"], kept["size"]) == ("kept", 4)
    missing = confined.end_of(confined.start("b", command="true", workdir=str(confined.home / "x")))
    assert "cannot enter the working folder" in missing["reason"]


@pytest.mark.parametrize("linked", ["nodes", "nodes/node-1"])
def test_a_nodes_folder_is_out_of_reach_on_another_disk_too(tmp_path, linked):
    data, disk = tmp_path.resolve() / "data", tmp_path.resolve() / "disk"
    disk.mkdir()
    (data / linked).parent.mkdir(parents=True)
    (data / linked).symlink_to(disk)
    (node_folder := data / "nodes/node-1").mkdir(exist_ok=True)

    rules = protected.paths(data, node_folder)

    ours = {path: access for path, access in rules.items() if path.startswith(str(data.parent))}
    assert ours == {str(data): "none", str(disk): "none"}


@pytest.mark.parametrize(
    ("flags", "lacking"), [((), ("namespaces", "landlock")), (("--unconfined",), ())]
)
def test_where_tasks_are_not_confined_only_a_superusers_work_runs(flags, lacking):
    with teams(*flags, lacking=lacking) as bare:
        bare.ask("root", "PUT", "/projects/a/scripts/good.sh", content="echo good")
        bare.ask("root", "PUT", "/projects/a/scripts/swapped.sh", content="echo good")
        for name in ("good", "swapped"):
            bare.ask("root", "PUT", f"/projects/a/tasks/{name}", json={"script": f"{name}.sh"})
        bare.ask("a", "PUT", "/projects/a/scripts/swapped.sh", content="echo bad")
        own, swapped = bare.start("a", command="echo bad"), bare.start("a", task="swapped")
        flow = bare.start("a", steps=[{"name": "bad", "command": "echo bad"}])

        assert bare.log(bare.start("a", task="good")) == "good\n"
        assert bare.log(bare.start("b", "root", command=f"ls {bare.data}/secret_key"))
        for run, why in ((own, "token ci defined it"), (swapped, "token ci uploaded its script")):
            waiting = bare.read(run)
            assert waiting["state"] == "queued"
            assert waiting["reason"].endswith(f"runs only a superuser's work, and {why}")
        assert bare.read(flow)["state"] in ("queued", "running")

        bare.ask("root", "PUT", "/projects/a/scripts/swapped.sh", content="echo mended")
        assert bare.log(swapped) == "mended\n"

        def save(by):
            bare.ask(by, "PUT", "/projects/a/scripts/new.sh", content="echo new")
            bare.ask(by, "PUT", "/projects/a/tasks/new", json={"script": "new.sh"})

        save("a")
        unapproved = bare.start("a", task="new")
        save("root")
        assert bare.log(unapproved) == "new\n"
