"""Python packages that the tests make themselves, and an index that serves them."""

import base64
import hashlib
import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# A build backend that needs nothing: it reads its package's name, and points to `src`.
BACKEND = """
import os, re, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    return wheel(folder, {"own.pth": os.path.abspath("src")})

def build_wheel(folder, config_settings=None, metadata_directory=None):
    return wheel(folder, {name: open("src/" + name).read() for name in os.listdir("src")})

def wheel(folder, files):
    text = open("pyproject.toml").read()
    name = re.search(r'name = "(.*)"', text)[1]
    needs = re.findall(r'"(.*?)"', re.search(r"dependencies = (.*)", text)[1])
    info = name + "-1.dist-info/"
    files[info + "METADATA"] = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n" + "".join(
        f"Requires-Dist: {each}\\n" for each in needs
    )
    files[info + "WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[info + "RECORD"] = "".join(f"{path},,\\n" for path in [*files, info + "RECORD"])
    with zipfile.ZipFile(f"{folder}/{name}-1-py3-none-any.whl", "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return f"{name}-1-py3-none-any.whl"
"""


def project(name, code, *needs, folder=""):
    """The files of a package whose one module is in `src`."""
    pyproject = (
        f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(needs)}\n'
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    ).replace("'", '"')
    files = {"pyproject.toml": pyproject, "backend.py": BACKEND, f"src/{name}.py": code}
    return {folder + path: content for path, content in files.items()}


def wheel(name, version, *needs):
    """Its module has `VERSION`, which a command of its name prints."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = '{name} {version}'\ndef main(): print(VERSION)\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in needs),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return data.getvalue()


class Index(ThreadingHTTPServer):
    """It has `apple` 1 and 2, and `pie` 1, which needs an apple. /private takes a login."""

    LOGIN = "deploy", "p@ss/w0rd:of#the-index"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/simple"
        self.downloads = []
        self.is_asked, self.may_answer = threading.Event(), threading.Event()
        self.may_answer.set()
        self.files = {
            f"{name}-{version}-py3-none-any.whl": wheel(name, version, *needs)
            for name, version, *needs in [("apple", 1), ("apple", 2), ("pie", 1, "apple")]
        }

    def checksum(self, name, version):
        return hashlib.sha256(self.files[f"{name}-{version}-py3-none-any.whl"]).hexdigest()

    def file_url(self, name, version):
        return f"{self.url}/{name}/{name}-{version}-py3-none-any.whl"

    def on_download(self, file):
        self.downloads.append(file)

    def handle_error(self, request, client_address):
        pass  # A build that is stopped hangs up.


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, (_, area, name, file) = self.server, [*self.path.split("/"), "", ""][:4]
        index.is_asked.set()
        index.may_answer.wait()
        login = "Basic " + base64.b64encode(":".join(index.LOGIN).encode()).decode()
        links = [f'<a href="{f}">{f}</a>' for f in index.files if f.startswith(f"{name}-")]
        if area == "private" and self.headers["Authorization"] != login:
            self._answer(401, b"")
        elif file in index.files:
            index.on_download(file)
            self._answer(200, index.files[file], "application/zip")
        else:
            self._answer(200 if links else 404, f"<!DOCTYPE html>{''.join(links)}".encode())

    def do_HEAD(self):
        self._answer(405, b"")

    def _answer(self, status, body, kind="text/html"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_index():
    with Index() as index:
        threading.Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield index
        finally:
            index.may_answer.set()
            index.shutdown()
