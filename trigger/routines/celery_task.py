"""The `celery` task type."""

import json
import os
from contextlib import suppress
from typing import Any

from amqp.exceptions import ChannelError, MessageNacked
from celery import Celery, exceptions, uuid
from celery.result import AsyncResult
from kombu import Connection

from trigger.routines import celery_urls
from trigger.routines.celery_urls import Server
from trigger.routines.placeholders import as_json, fill_data
from trigger.routines.program import CONNECT_SECONDS, Failure, Program, Stopped, describe

_NO_ROUTE = 312  # AMQP's code for a message that no queue takes.
_POLL_SECONDS = 0.25
_MOST_SEARCHED, _SEARCHED_AT_ONCE = 100_000, 500  # Messages of a queue.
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
        # A dry run in memory makes Celery import the many parts that it loads by name.
        _app(Server("memory://"), Server("cache+memory://")).send_task("rehearsal").revoke()

    def run(self) -> None:
        name, queue = self.definition["task"], self.definition["queue"]
        data = fill_data([self.definition["args"], self.definition["kwargs"]], self.variables)
        args, kwargs = json.loads(as_json(data))
        for variable in [variable for variable in os.environ if variable.startswith("CELERY_")]:
            del os.environ[variable]  # They would override the URLs, and name code to load.
        app, connection = self._connect()
        self._is_sending = True
        self.check_for_stop()
        result = self._send(app, connection, args, kwargs)
        print(f"Sent {name} to the queue {queue} as {result.id}")
        self._wait(result)
        self._print_outcome(result)

    def cancel(self) -> bool:
        return self._is_sending

    def _servers(self, field: str) -> list[Server]:
        secret = self.definition[field] or self.definition["broker"]
        return celery_urls.read(self.routine.urls[secret], field, secret)

    def _connect(self) -> tuple[Celery, Connection]:
        """To the first broker that answers. Celery would check each under the first one's name."""
        brokers, backends, causes = self._servers("broker"), self._servers("backend"), []
        for broker in brokers:
            app = _app(broker, backends[0] if self.definition["backend"] else broker)
            try:
                connection = app.connection_for_write(transport_options={"confirm_publish": True})
                connection.ensure_connection(max_retries=0)
            except Exception as error:
                causes.append(describe(error))
            else:
                return app, connection
        raise Failure(f"Cannot send the task: {'; '.join(causes)}")

    def _send(
        self, app: Celery, connection: Connection, args: list[Any], kwargs: dict[str, Any]
    ) -> "AsyncResult[Any]":
        queue, task_id = self.definition["queue"], uuid()
        try:
            app.AsyncResult(task_id).ready()  # Nothing is sent whose result could not be read.
        except Exception as error:
            raise Failure(f"Cannot use the result backend: {describe(error)}") from None
        try:
            result = app.send_task(
                self.definition["task"],
                args,
                kwargs,
                task_id=task_id,
                queue=queue,
                connection=connection,
                declare=[],  # The queue is the application's, which may have given it arguments.
                mandatory=True,
                confirm_timeout=CONNECT_SECONDS,
                retry=False,  # The first may have arrived.
                ignore_result=False,  # Whatever the task itself says.
                expires=self.definition.get("timeout"),
            )
        except Exception as error:
            raise Failure(_why_not_sent(error.__cause__ or error, queue)) from None
        with suppress(Exception):
            connection.release()
        return result

    def _wait(self, result: "AsyncResult[Any]") -> None:
        """A task whose result cannot be awaited is revoked too, as a retry may send another."""
        try:
            while not result.ready():
                self.check_for_stop()
                with suppress(exceptions.TimeoutError):
                    result.get(timeout=_POLL_SECONDS, propagate=False)
        except Stopped:
            _withdraw(result, self.definition["queue"])
            raise
        except Exception as error:
            _withdraw(result, self.definition["queue"])
            raise Failure(f"Cannot get the task's result: {describe(error)}") from None

    def _print_outcome(self, result: "AsyncResult[Any]") -> None:
        if isinstance(result.result, exceptions.TaskRevokedError):
            raise Failure("The task was revoked")
        if not result.successful():
            raise Failure(f"The task failed: {describe(result.result)}")
        print("Result:", self.shortened(json.dumps(result.result, ensure_ascii=False, default=str)))


def _app(broker: Server, backend: Server) -> Celery:
    app = Celery(broker=broker.url, backend=backend.url, fixups=[])
    app.conf.update(_SETTINGS, broker_use_ssl=broker.tls, redis_backend_use_ssl=backend.tls)
    return app


def _why_not_sent(error: BaseException, queue: str) -> str:
    if isinstance(error, MessageNacked):
        return f"The broker refused the task. Is the queue {queue} full?"
    if isinstance(error, ChannelError) and error.reply_code == _NO_ROUTE:
        return f"The broker has no queue {queue}. Its workers declare it when they start"
    return f"The broker did not confirm the task: {describe(error)}"


def _withdraw(result: "AsyncResult[Any]", queue: str) -> None:
    try:
        result.revoke(terminate=True)
        print(f"Revoked {result.id} at the workers that are up")
        if _remove_from_redis(result, queue):
            print("Removed it from the queue, where no worker had taken it")
    except Exception as error:
        print(f"Could not revoke {result.id}: {describe(error)}")


def _remove_from_redis(result: "AsyncResult[Any]", queue: str) -> bool:
    """A worker that starts later misses the revocation, and would run the task."""
    connection: Any = result.app.connection_for_write()
    if connection.transport.driver_type != "redis":
        return False
    client = connection.default_channel.client
    # New messages are at the head. What arrives meanwhile only pushes this one further on.
    for start in range(0, _MOST_SEARCHED, _SEARCHED_AT_ONCE):
        if not (messages := client.lrange(queue, start, start + _SEARCHED_AT_ONCE - 1)):
            break
        for message in messages:
            if result.id.encode() in message and json.loads(message)["headers"]["id"] == result.id:
                return bool(client.lrem(queue, 1, message))
    return False
