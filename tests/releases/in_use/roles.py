"""Any release of Tickwork, through its command and its API alone."""

import os
import subprocess
from contextlib import suppress

import httpx
import psutil

from tests.support import plain_http
from tests.support.cluster import Role
from tests.support.servers import HOST, free_port
from tests.support.up import plain_env
from tests.support.waiting import wait_until

PATIENCE = 180
NODE = "node-1"
KEY = "public-and-only-for-these-fixtures-" + "0" * 16
# What a release stores would else name the machine that it ran on.
_MAIN = (
    "import socket; socket.gethostname = lambda: 'host.example';"
    "from tickwork.cli.main import main; main()"
)


class Installation:
    """Embedded unless there is a URL. On exit it kills all that it has started."""

    def __init__(self, python, folder, url="", **settings):
        self.python, self.folder, self.home = python, folder, folder / "home"
        self.address = f"{HOST}:{free_port()}"
        self.env = plain_env(folder, TICKWORK_DATABASE_URL=url, TICKWORK_SECRET_KEY=KEY, **settings)
        self.http = httpx.Client(base_url=f"http://{self.address}", timeout=60, trust_env=False)
        self.roles = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        self.http.close()
        assert not [role.output for role in self.roles if "Traceback" in role.output]

    def kill(self):
        """End every process at once, as a power cut does."""
        found = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_runner = any(word.startswith(str(self.home)) for word in process.cmdline())
                if is_runner or process.pid in [role.process.pid for role in self._living()]:
                    found.update(dict.fromkeys([process, *process.children(recursive=True)]))
        for signal in (psutil.Process.suspend, psutil.Process.kill):
            for process in found:
                with suppress(psutil.Error):
                    signal(process)
        for role in self.roles:
            role.wait()

    def _living(self):
        return [role for role in self.roles if role.process.poll() is None]

    def _command(self, *arguments):
        return [self.python, "-P", "-c", _MAIN, *map(str, arguments)]

    def run(self, *arguments, **env):
        return self._output(self._command(*arguments), env)

    def in_django(self, code):
        command = [self.python, "-P", "-m", "django", "shell", "--verbosity=0", "-c", code]
        return self._output(command, {"DJANGO_SETTINGS_MODULE": "settings.django"})

    def _output(self, command, env):
        done = subprocess.run(command, env=self.env | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def start(self, *arguments):
        log = self.folder / f"{len(self.roles)}-{arguments[0]}.log"
        self.roles.append(Role(self._command(*arguments), self.env, log))
        return self.roles[-1]

    def start_web(self):
        self.start("web", "--workers=1", f"--bind={self.address}")
        health = f"http://{self.address}/healthz"
        wait_until(lambda: plain_http.answers(health), "the web role", PATIENCE)

    def start_trigger(self, gate=os.devnull):
        """Tasks that wait for the file `$GATE` end once it exists."""
        (env_file := self.folder / "tasks.env").write_text(f"GATE={gate}\n")
        offers = ("--slots=8", "--cpus=2", "--memory=1GiB")
        role = self.start("trigger", f"--name={NODE}", f"--env-file={env_file}", *offers)
        wait_until(lambda: "has joined" in role.output, f"the trigger; see {role.log}", PATIENCE)
        return role

    def use_token(self, token):
        self.http.headers["Authorization"] = f"Bearer {token}"

    def api(self, method, path, body=None, **options):
        answer = self.http.request(method, f"/api/v1{path}", json=body, **options)
        assert answer.is_success, f"{method} {path}: {answer.text}"
        is_json = answer.content and "json" in answer.headers.get("Content-Type", "")
        return answer.json() if is_json else answer.content.decode(errors="backslashreplace")

    def await_run(self, run_id, condition=lambda run: run["log_complete"]):
        def look():
            return condition(run := self.api("GET", f"/runs/{run_id}")) and run

        return wait_until(look, f"run {run_id}", PATIENCE)

    def sign_in(self, name, password):
        self.http.get("/login")
        form = {"username": name, "password": password}
        form["csrfmiddlewaretoken"] = next(v for k, v in self.http.cookies.items() if "csrf" in k)
        assert self.http.post("/login", data=form).is_redirect
