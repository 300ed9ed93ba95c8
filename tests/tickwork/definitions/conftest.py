import httpx
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    return tmp_path


@pytest.fixture
def cli(project, monkeypatch, capsys):
    """The real commands and client. Their requests go to Django's test client, with no socket."""
    # pytest may load this file before Django is set up.
    from tests.tickwork.definitions.support import Commands
    from tests.webui.api.support import Api
    from tickwork.core.accounts import tokens

    token = tokens.create_for_superuser("deploy")
    api = Api(token)

    def answer(transport, request):
        path = request.url.raw_path.decode().removeprefix("/api/v1")
        response = api.send(request.method, path, request.read())
        return httpx.Response(response.status_code, content=response.content)

    monkeypatch.setenv("TICKWORK_URL", "http://localhost")
    monkeypatch.setenv("TICKWORK_TOKEN", token)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    return Commands(monkeypatch, capsys)
