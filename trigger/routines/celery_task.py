"""The `celery` routine."""

import json
import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from celery import Celery, exceptions
from celery.result import AsyncResult

from trigger.routines.placeholders import as_json, fill_data
from trigger.routines.program import (
    CONNECT_SECONDS,
    PASSWORD_ADVICE,
    Failure,
    Program,
    Stopped,
    describe,
)

# Celery would import any module that a URL's scheme names, and its other backends read pickles.
_BROKERS = ("redis", "rediss", "amqp", "amqps")
_BACKENDS = ("redis", "rediss", "rpc")
_POLL_SECONDS = 0.25
_SETTINGS = {
    "task_serializer": "json",
    "result_serializer": "json",
    "accept_content": ["json"],
    "result_accept_content": ["json"],
    "broker_connection_timeout": CONNECT_SECONDS,
    "redis_socket_connect_timeout": CONNECT_SECONDS,
}


class CeleryTask(Program):
    lazy_modules = (
        "celery.backends.redis",
        "celery.backends.rpc",
        "kombu.transport.redis",
        "kombu.transport.pyamqp",
    )

    def prepare(self) -> None:
        self._is_sending = False
        # A rehearsal in memory makes Celery import the many parts that it loads by name.
        _app("memory://", "cache+memory://").send_task("rehearsal").revoke()

    def run(self) -> None:
        name, queue = self.definition["task"], self.definition["queue"]
        data = fill_data([self.definition["args"], self.definition["kwargs"]], self.variables)
        args, kwargs = json.loads(as_json(data))
        for variable in [variable for variable in os.environ if variable.startswith("CELERY_")]:
            del os.environ[variable]  # They would override the URLs, and name code to load.
        app = _app(self._url("broker", _BROKERS), self._url("backend", _BACKENDS))
        try:
            with app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                self._is_sending = True
                self.check_for_stop()
                result = app.send_task(name, args, kwargs, queue=queue, connection=connection)
        except Stopped:
            raise
        except Exception as error:
            raise Failure(f"Cannot send the task: {describe(error)}") from None
        print(f"Sent {name} to the queue {queue} as {result.id}")
        self._wait(result)
        self._print_outcome(result)

    def cancel(self) -> bool:
        return self._is_sending

    def _url(self, field: str, schemes: tuple[str, ...]) -> str:
        secret = self.definition[field] or self.definition["broker"]
        url = self.routine.urls[secret].strip()
        if not all(part.partition("://")[0] in schemes for part in url.split(";")):
            allowed = ", ".join(f"{scheme}://" for scheme in schemes)
            raise Failure(f"The {field}'s URL, in the secret {secret}, must start with {allowed}")
        try:
            for part in url.split(";"):
                _ = urlsplit(part).port
        except ValueError:
            raise Failure(f"The URL in the secret {secret} is invalid. {PASSWORD_ADVICE}") from None
        return url

    def _wait(self, result: "AsyncResult[Any]") -> None:
        """A task whose result cannot be awaited is revoked too, as a retry may send another."""
        try:
            while not result.ready():
                self.check_for_stop()
                with suppress(exceptions.TimeoutError):
                    result.get(timeout=_POLL_SECONDS, propagate=False)
        except Stopped:
            _revoke(result)
            raise
        except Exception as error:
            _revoke(result)
            raise Failure(f"Cannot get the task's result: {describe(error)}") from None

    def _print_outcome(self, result: "AsyncResult[Any]") -> None:
        if isinstance(result.result, exceptions.TaskRevokedError):
            raise Failure("The task was revoked")
        if not result.successful():
            raise Failure(f"The task failed: {describe(result.result)}")
        print("Result:", self.shortened(json.dumps(result.result, ensure_ascii=False, default=str)))


def _app(broker: str, backend: str) -> Celery:
    app = Celery(broker=broker, backend=backend, fixups=[])
    app.conf.update(_SETTINGS)
    return app


def _revoke(result: "AsyncResult[Any]") -> None:
    try:
        result.revoke(terminate=True)
        print(f"Revoked {result.id}")
    except Exception as error:
        print(f"Could not revoke {result.id}: {describe(error)}")
