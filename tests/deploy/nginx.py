"""A private nginx on the shipped files."""

import os
import subprocess

import httpx

from tests.deploy.support import DEPLOY, adapted, program
from tests.support.cluster import Role
from tests.support.servers import HOST

MAIN = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4;
    scgi_temp_path t5; access_log off; %s
}"""


def answers(url, **options):
    try:
        return httpx.get(f"{url}/healthz", **options).is_success
    except httpx.TransportError:
        return False


def make_certificate(folder):
    key, certificate = folder / "privkey.pem", folder / "fullchain.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    return certificate


def on_ports(folder, plain, secure):
    return {
        "listen 80": f"listen {HOST}:{plain}",
        "listen 443": f"listen {HOST}:{secure}",
        "/etc/tickwork/tls": folder,
    }


def start(folder, files):
    """`files` has the name of each, and what to change in it."""
    for name, changes in files.items():
        (folder / name).write_text(adapted(DEPLOY / "nginx" / name, changes))
    (folder / "nginx.conf").write_text(MAIN % " ".join(f"include {name};" for name in files))
    command = [program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    return Role(command, os.environ, folder / "nginx.log")
