"""A private certificate authority for the tests."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


class Certificate(NamedTuple):
    file: Path
    key: Path


class Authority:
    """Its files are within reach of every user, as a routine opens them as the task's."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="tickwork-certificates-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.file, self._key = self._make("authority", "-addext", "keyUsage=keyCertSign")
        self.stranger = self._make("stranger", "-addext", "keyUsage=keyCertSign").file
        self.server = self.issue("server", "IP:127.0.0.1")
        self.client = self.issue("client", "DNS:client.example")
        return self

    def __exit__(self, *exception):
        shutil.rmtree(self.folder)

    def issue(self, name, made_out_to):
        extensions = [f"subjectAltName={made_out_to}", "basicConstraints=CA:FALSE"]
        flags = [flag for extension in extensions for flag in ("-addext", extension)]
        return self._make(name, "-CA", self.file, "-CAkey", self._key, *flags)

    def redis_options(self, port):
        files = {"ca-cert": self.file, "cert": self.server.file, "key": self.server.key}
        flags = [word for name, file in files.items() for word in (f"--tls-{name}-file", file)]
        return ["--tls-port", str(port), "--tls-auth-clients", "optional", *flags]

    def _make(self, name, *flags):
        made = Certificate(self.folder / f"{name}.pem", self.folder / f"{name}.key")
        files = ["-subj", f"/CN={name}", "-out", made.file, "-keyout", made.key]
        subprocess.run([*NEW.split(), *files, *flags], check=True, capture_output=True)
        for file in made:
            file.chmod(0o644)
        return made
