import json

from asgiref.sync import async_to_sync
from django.test import Client

from tickwork.core.db.clock import database_now
from tickwork.core.logs import logs

P = "/projects/default"


class Api:
    """Calls the API through Django's test client. A body is sent as JSON, unless it is bytes."""

    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})

    def send(self, method, path, body=b"", **headers):
        data = body if isinstance(body, bytes) else json.dumps(body)
        url = f"/api/v1{path}"
        return self.client.generic(method, url, data, "application/json", headers=headers)

    def call(self, method, path, body=b"", *, status=200, **headers):
        response = self.send(method, path, body, **headers)
        assert response.status_code == status, response.content
        return response.json()

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=b"", **options):
        return self.call("POST", path, body, **options)

    def put(self, path, body, **options):
        return self.call("PUT", path, body, **options)

    def download(self, path):
        response = self.send("GET", path)
        assert response.status_code == 200

        async def content():
            return b"".join([part async for part in response.streaming_content])

        return response, async_to_sync(content)()


def fields_at_fault(response, status):
    """Check that this is a problem document; return its message for each field."""
    assert response.status_code == status, response.content
    assert response.headers["Content-Type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert document["title"]
    assert document["detail"].encode()
    return {error["field"]: error["message"] for error in document["errors"]}


def ship(attempt, *texts, first=1):
    now = database_now()
    pieces = [
        logs.Piece(token=attempt.token, seq=seq, at=now, stream="stdout", thread="", text=text)
        for seq, text in enumerate(texts, first)
    ]
    logs.ship(pieces, logs.cursor_of("journal"))
