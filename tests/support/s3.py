"""A private MinIO server from conda-forge, and buckets in it."""

import asyncio
import secrets
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from settings import storage
from tests.support import cache
from tests.support.servers import HOST, Server

PACKAGE = "minio-server"
# The library must find no account of the developer's, and look for none.
ISOLATED = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
}


def _fetch(folder):
    import rattler

    async def install(prefix):
        machine = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], [PACKAGE], virtual_packages=machine)
        await rattler.install(packages, prefix, show_progress=False)

    with tempfile.TemporaryDirectory() as prefix:
        asyncio.run(install(prefix))
        shutil.copy(Path(prefix) / "bin" / "minio", folder)


class S3Server(Server):
    def __init__(self, folder):
        super().__init__("minio", folder)
        self.endpoint = f"http://{HOST}:{self.port}"
        self.secret = secrets.token_hex(16)

    def url(self, bucket, endpoint=None):
        options = f"endpoint={endpoint or self.endpoint}&region=us-east-1"
        return f"s3://tests:{self.secret}@{bucket}/some/prefix?{options}"

    def client(self):
        import boto3

        session = boto3.Session("tests", self.secret, region_name="us-east-1")
        return session.client("s3", endpoint_url=self.endpoint)

    def _prepare(self):
        if not (self.folder / "minio").exists():
            cache.copy("minio", PACKAGE, _fetch, self.folder)

    def _command(self):
        return [
            *("env", "-i", f"HOME={self.folder}", "MINIO_UPDATE=off", "MINIO_BROWSER=off"),
            *("MINIO_ROOT_USER=tests", f"MINIO_ROOT_PASSWORD={self.secret}"),
            *(self.folder / "minio", "server", "--quiet", f"--address={HOST}:{self.port}"),
            self.folder / "data",
        ]

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.endpoint}/minio/health/cluster").status_code == 200
        return False


class Bucket:
    """A new bucket. While it is `set`, this process and the roles that it starts use it."""

    def __init__(self, server, settings, monkeypatch):
        self.server, self.client, self.name = server, server.client(), secrets.token_hex(8)
        self._settings, self._monkeypatch = settings, monkeypatch
        self.client.create_bucket(Bucket=self.name)

    def set(self, url=None):
        url = self.server.url(self.name) if url is None else url
        self._monkeypatch.setenv(storage.NAME, url)
        self._settings.TICKWORK_STORAGE = storage.location()

    def unset(self):
        self.set("")

    def keys(self):
        found = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        return [each["Key"] for each in found]

    def empty(self):
        for key in self.keys():
            self.client.delete_object(Bucket=self.name, Key=key)

    def contents(self):
        objects = (self.client.get_object(Bucket=self.name, Key=key) for key in self.keys())
        return sorted(each["Body"].read() for each in objects)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    yield server.start()
    server.kill()
    shutil.rmtree(server.folder)


@pytest.fixture
def bucket(s3_server, settings, monkeypatch):
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    bucket = Bucket(s3_server, settings, monkeypatch)
    bucket.set()
    return bucket


@pytest.fixture(params=["database", "bucket"])
def place(request):
    """Runs a test with each; None stands for the database."""
    return request.getfixturevalue("bucket") if request.param == "bucket" else None
