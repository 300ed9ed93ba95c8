"""Environments, built by the real uv and pip from an index of the tests' own."""

import subprocess
from pathlib import Path

import pytest

from tests.support.packages import project, wheel
from tests.support.waiting import wait_until
from tests.trigger.runner.bundles.support import BUILDING, CRM
from tests.trigger.runner.support import needs_root

SHOW = "python3 -c 'import apple; print(apple.VERSION)'"
APPLE = {"requirements.txt": "# With the oldest line ends\rapple==1\r"}
NEEDING_PIE = '[project]\nname = "job"\nversion = "1"\nrequires-python = ">=3.8"\n'
NEEDING_PIE += 'dependencies = ["pie"]\n'


def script(*needs):
    block = f"# /// script\r\n# dependencies = [\r\n#   {str(needs)[1:-1]}\r\n# ]\r\n# ///\r\n"
    return f"#!/usr/bin/python3\r\n{block}import apple\r\nprint(apple.VERSION)\r\n"


def last_line(log):
    return log.splitlines()[-1]


def test_twenty_runs_share_one_build_and_new_code_needs_none(jobs):
    files = APPLE | {"job": "#!/usr/bin/env python3\nimport apple, tickwork.sdk\napple.main()"}
    tokens = [jobs.start(files, "apple") for _ in range(20)]
    logs = list(map(jobs.output_of, tokens))

    assert [last_line(log) for log in logs] == ["apple 1"] * 20
    assert sum(BUILDING in log and "+ apple==1" in log for log in logs) == 1
    assert len(jobs.index.downloads) <= 2  # Once more for its metadata.
    other_code = files | {"new.py": ""}
    assert jobs.run(other_code, f"./job; {SHOW}; python job") == "apple 1\n" * 3

    jobs.node.kill_runner_and_spawner()
    jobs.node.attach()
    assert jobs.run(files, "apple") == "apple 1\n"
    assert "apple 1\n" in jobs.run(files, "true", setup="apple")

    next(jobs.cache.folder.glob("env-*/files/env/lib/*/site-packages/apple.py")).unlink()
    jobs.node.kill_runner_and_spawner()
    jobs.node.attach()
    assert BUILDING in jobs.run(files, "apple")


@needs_root
def test_an_environment_is_one_projects_own_and_read_only(jobs):
    module = last_line(jobs.run(APPLE, "python3 -c 'import apple; print(apple.__file__)'"))
    tries = f"echo > {module}; rm -f {module}; touch $VIRTUAL_ENV/new; true"
    assert jobs.run(APPLE, tries).count("Permission denied") == 3
    log = jobs.run(APPLE, f"cat {module}; true", project=CRM)
    assert BUILDING in log
    assert last_line(log).endswith("Permission denied")


def test_included_files_and_local_packages_are_never_stale(jobs):
    def files(pin="1", own="1", lib="1", vendored=1, needs=()):
        listed = (
            "# caf\u00e9\r\n-r .\\more\\base.txt\r\n--pre -f wheels\r\n-e .\r\n./lib\r\nplum\r\n"
        )
        return {
            "requirements.txt": listed.encode("utf-16"),
            "more/base.txt": Path("real.txt"),
            "more/real.txt": "\ufeff-c pins.txt\r\napple \\\r\n  >=1\r\n",
            "more/pins.txt": f"apple=={pin}",
            f"wheels/plum-{vendored}-py3-none-any.whl": wheel("plum", vendored),
            **project("own", f"print('own {own}')", *needs),
            **project("lib", f"print('lib {lib}')", folder="lib/"),
        }

    def run(**changes):
        log = jobs.run(files(**changes), "apple; plum; python3 -c 'import own, lib'")
        return BUILDING in log, ", ".join(log.splitlines()[-4:])

    assert run() == (True, "apple 1, plum 1, own 1, lib 1")
    assert run(own="2") == (False, "apple 1, plum 1, own 2, lib 1")
    assert run(pin="2") == (True, "apple 2, plum 1, own 1, lib 1")
    assert run(lib="2") == (True, "apple 1, plum 1, own 1, lib 2")
    assert run(vendored=2) == (True, "apple 1, plum 2, own 1, lib 1")
    assert run(pin="2", own="3") == (False, "apple 2, plum 1, own 3, lib 1")
    assert "+ pie==1" in jobs.run(files(needs=["pie"]), "pie")


def test_an_editable_package_whose_build_makes_files_is_built_for_each_change(jobs):
    def files(word):
        found = project("own", f"import made; print('{word}')")
        return found | {"backend.py": found["backend.py"] + "open('src/made.py', 'w')"}

    for word in ("one", "two"):
        assert last_line(jobs.run(files(word), "python3 -c 'import own'")) == word


def test_scripts_name_their_own_dependencies(jobs):
    uploaded = jobs.node.script("job", script("apple==1"))
    assert last_line(jobs.run(None, script=uploaded)) == "apple 1"
    bundle = {"requirements.txt": "absent", "tools/job.py": script("apple==1")}
    for command in ("python3 tools/job.py", "cd tools && python3 -m job"):
        assert jobs.run(bundle, command) == "apple 1\n"
    assert jobs.run(None, script("apple==1"), shell="python3") == "apple 1\n"

    written = {"PIP_INDEX_URL": f"http://deploy:${{PASSWORD}}@{jobs.index.host}/private"}
    private = {"script": uploaded, "written_env": written}
    assert last_line(jobs.run(None, env={"PASSWORD": jobs.index.LOGIN[1]}, **private)) == "apple 1"
    assert "Check the index's password" in jobs.error(None, env={"PASSWORD": "old"}, **private)


def test_files_that_ask_for_nothing_build_nothing(jobs):
    files = {
        "pyproject.toml": "[tool.ruff]\nline-length = 100\n",
        "requirements.txt": "# Nothing yet\n",
        "job.py": "# /// script\n# dependencies = []\n# ///\nprint('ran')",
    }
    assert jobs.run(files, "python3 job.py") == "ran\n"


def locked(jobs, folder):
    """Each kind of lock file. All pin `apple` below its latest, and have a package left out."""
    index, text = jobs.index, NEEDING_PIE + '[dependency-groups]\ndev = ["plum"]\n'
    index.files["plum-1-py3-none-any.whl"] = wheel("plum", 1)
    (folder / "pyproject.toml").write_text(text)
    env = {"UV_DEFAULT_INDEX": index.url, "UV_NO_CACHE": "1", "PATH": "/usr/bin"}
    subprocess.run([jobs.uv, "lock", "-qP", "apple==1"], cwd=folder, env=env, check=True)
    pylock, poetry = 'lock-version = "1.0"\ncreated-by = "a test"\n', ""
    for name in ("apple", "pie", "plum"):
        checksum, head = index.checksum(name, 1), f'name = "{name}"\nversion = "1"\n'
        file = f'{{url = "{index.file_url(name, 1)}", hashes = {{sha256 = "{checksum}"}}}}'
        marker = "marker = \"sys_platform == 'win32'\"\n" * (name == "plum")
        pylock += f"[[packages]]\n{head}{marker}wheels = [{file}]\n"
        poetry += f'[[package]]\n{head}groups = ["{"dev" if name == "plum" else "main"}"]\n'
        poetry += f'files = [{{file = "any.whl", hash = "sha256:{checksum}"}}]\n'
    locks = {"uv.lock": (folder / "uv.lock").read_text(), "pylock.toml": pylock}
    return [
        {"pyproject.toml": text, n: lock} for n, lock in (locks | {"poetry.lock": poetry}).items()
    ]


def test_a_lock_file_is_honoured_or_refused(jobs, tmp_path):
    assert last_line(jobs.run({"pyproject.toml": "\ufeff" + NEEDING_PIE}, "apple")) == "apple 2"
    for files in locked(jobs, tmp_path):
        assert last_line(jobs.run(files, "! command -v plum && pie && apple")) == "apple 1"
        behind = files | {"pyproject.toml": NEEDING_PIE.replace('"pie"', '"pie", "apple>1"')}
        error = jobs.error(behind, "true")
        assert "is behind pyproject.toml" in error
        assert "apple" in error
    for name, lock, advice in [
        ("poetry.lock", '[[package]]\nname = "pie"', "Poetry 2"),
        ("pdm.lock", "", "Export it"),
    ]:
        assert advice in jobs.error({"pyproject.toml": NEEDING_PIE, name: lock}, "true")


def test_a_failed_build_names_the_package_for_all_who_waited(jobs):
    jobs.index.may_answer.clear()
    tokens = [jobs.start({"requirements.txt": "apple\nno-such-fruit"}, "true") for _ in range(3)]
    wait_until(lambda: sum("Waiting" in jobs.node.log(t) for t in tokens) == 2, "two to wait")
    jobs.index.may_answer.set()

    assert all("no-such-fruit" in jobs.error_of(token) for token in tokens)
    assert sum(BUILDING in jobs.node.log(token) for token in tokens) == 1
    for listed, named in [
        (f"apple==1 --hash=sha256:{jobs.index.checksum('apple', 2)}", "apple"),
        ("-r ../common.txt", "../common.txt, which is not in the bundle"),
        ("-i https://me:${TOKEN}@127.0.0.1/\napple", "${TOKEN}, which the task lacks"),
    ]:
        assert named in jobs.error({"requirements.txt": listed}, "true")
    assert jobs.built() == []


def test_when_a_build_is_stopped_a_run_that_waited_takes_over(jobs):
    node, index = jobs.node, jobs.index
    index.may_answer.clear()
    first = jobs.start(APPLE, "apple")
    assert index.is_asked.wait(60)
    second, third = jobs.start(APPLE, "apple"), jobs.start(APPLE, "apple")
    for token in (second, third):
        node.wait_for_log(token, "Waiting for run 1")

    for token in (third, first):
        node.want(token, "stopped")
        assert node.ended(token).ending == "stopped"
    index.may_answer.set()

    assert last_line(jobs.output_of(second)) == "apple 1"
    assert len(jobs.built()) == 1


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_private_indexs_password_reaches_no_log_argument_or_file(jobs, installer):
    index, (user, password) = jobs.index, jobs.index.LOGIN
    jobs.uv = jobs.uv if installer == "uv" else ""
    files = project("own", "import apple; apple.main()")
    # pip then starts another pip, with each index among its arguments.
    files["pyproject.toml"] = files["pyproject.toml"].replace("requires = []", 'requires = ["pie"]')
    files["backend.py"] += (
        "\nimport sys, time\nwhile not os.path.exists(os.environ['GO']): time.sleep(0.01)"
    )
    files["requirements.txt"] = (
        f"--index-url http://{user}:${{PASSWORD}}@{index.host}/private\n"
        f"-e .\napple==1 --hash=sha256:{index.checksum('apple', 1)}\n"
    )
    go, seen = jobs.node.shared / "go", set()
    env = {"PASSWORD": password, "GO": str(go), "PIP_INDEX_URL": f"{index.url}/nothing"}

    def on_download(file):
        seen.update(word for process in jobs.node.task_processes() for word in process.cmdline())
        index.downloads.append(file)

    index.on_download = on_download
    token = jobs.start(files, "python3 -c 'import own'", env=env)
    wait_until(
        lambda: any("pie" in file for file in index.downloads), "the backend's needs", timeout=90
    )
    holding = ["grep", "-rlF", "w0rd", jobs.cache.folder, jobs.node.folder]
    assert subprocess.run(holding, capture_output=True).stdout == b""
    go.touch()

    log = jobs.output_of(token)
    assert last_line(log) == "apple 1"
    assert ("venv and pip are used" in log) == (installer == "pip")
    assert "install" in seen
    assert "w0rd" not in log + " ".join(seen)
    assert subprocess.run(holding, capture_output=True).stdout == b""


def test_without_uv_pip_honours_its_lock_file(jobs, tmp_path):
    files, jobs.uv = locked(jobs, tmp_path)[0], ""
    assert last_line(jobs.run(files, "! command -v plum && pie && apple")) == "apple 1"


def test_a_python_without_ensurepip_says_what_to_install(jobs):
    folder, jobs.uv = jobs.node.shared / "bin", ""
    folder.mkdir()
    lacking = "import sys; sys.modules['ensurepip'] = None\n"
    (folder / "python3").write_text(f'#!/bin/sh\nexec /usr/bin/python3 -c "{lacking}$2"')
    (folder / "python3").chmod(0o755)
    error = jobs.error(APPLE, "true", env={"PATH": f"{folder}:/usr/bin:/bin"})
    assert "has no ensurepip. Install uv, or on Debian and Ubuntu the package python3." in error
