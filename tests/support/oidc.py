"""A real OpenID provider on loopback, in a process of its own."""

import json
import sys
from pathlib import Path

import httpx

from tests.support.cluster import Role
from tests.support.servers import free_port
from tests.support.up import plain_env
from tests.support.waiting import wait_until


class Provider:
    def __init__(self, folder, console):
        port = free_port()
        self.issuer = f"http://localhost:{port}"
        self.settings = {
            "TICKWORK_OIDC_ISSUER": self.issuer,
            "TICKWORK_OIDC_CLIENT_ID": "tickwork",
            "TICKWORK_OIDC_CLIENT_SECRET": "the-client-secret",
        }
        self._people = folder / "people.json"
        program = Path(__file__).with_name("oidc_server.py")
        command = [
            sys.executable,
            "-P",
            program,
            folder,
            str(port),
            f"{console}/login/sso/callback",
        ]
        self._role = Role(command, plain_env(folder), folder / "provider.log")

    def __enter__(self):
        try:
            wait_until(lambda: "The provider listens." in self._role.output, "the provider", 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._role.kill()
        print(self._role.output)

    def know(self, subject, **claims):
        self._people.write_text(json.dumps({subject: claims}))

    def authorize(self, url, subject):
        """Do at the provider what a browser would, and return where it is sent back to."""
        with httpx.Client(base_url=self.issuer, timeout=30) as browser:
            form = browser.get(url).headers["Location"]
            onward = browser.post(form, data={"subject": subject}).headers["Location"]
            return browser.get(onward).headers["Location"]
