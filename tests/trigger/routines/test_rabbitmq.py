"""The `celery` routine on RabbitMQ.

It is one test, as the server is slow to start, and each process of a parallel run would start one.
"""

import os

import psutil
import pytest
from amqp.exceptions import NotFound

from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until
from tests.trigger.routines.servers import CeleryWorker, RabbitServer


def celery(queue="celery"):
    return {"celery": {"task": "echo", "queue": queue, "broker": "BROKER", "backend": "RESULTS"}}


def urls(broker):
    return {"BROKER": broker, "RESULTS": "rpc://"}


@pytest.mark.timeout(400)
def test_on_rabbitmq(routines, authority, tmp_path):
    with RabbitServer(tmp_path, authority) as rabbit, CeleryWorker(tmp_path, rabbit.url):
        check_only_loopback_is_listened_on()
        check_queues_keep_their_arguments(routines, rabbit)
        check_an_untaken_message_fails(routines, rabbit)
        check_a_message_expires_with_the_timeout(routines, rabbit)
        check_tls(routines, rabbit, authority)


def check_only_loopback_is_listened_on():
    family = psutil.Process(os.getpid()).children(recursive=True)
    erlang = [process for process in family if process.name() in ("beam.smp", "epmd")]
    ports = [each for process in erlang for each in process.net_connections()]
    assert len(erlang) == 2
    assert {each.laddr.ip for each in ports if each.status == "LISTEN"} <= {HOST, "::1"}


def check_queues_keep_their_arguments(routines, rabbit):
    queues = ["quorum", "priorities", "dead-letters"]
    for token in [routines.start(celery(queue), urls=urls(rabbit.url)) for queue in queues]:
        ended, log = routines.outcome(token)
        assert (ended.exit_code, log.splitlines()[-1]) == (0, "Result: [[], {}]")


def check_an_untaken_message_fails(routines, rabbit):
    with rabbit.connect() as connection:
        full = {"x-max-length": 0, "x-overflow": "reject-publish"}
        connection.channel().queue_declare("full", durable=True, auto_delete=False, arguments=full)
        assert "refused the task" in routines.failure_of(celery("full"), urls=urls(rabbit.url))

        assert "has no queue typo" in routines.failure_of(celery("typo"), urls=urls(rabbit.url))
        with pytest.raises(NotFound):
            connection.channel().queue_declare("typo", passive=True)


def check_a_message_expires_with_the_timeout(routines, rabbit):
    with rabbit.connect() as connection:
        channel = connection.channel()
        channel.queue_declare("unserved", durable=True, auto_delete=False)
        token = routines.start(celery("unserved") | {"timeout": 600}, urls=urls(rabbit.url))
        message = wait_until(lambda: channel.basic_get("unserved"), "the message", timeout=60)
        assert message.properties["expiration"] == "600000"
        assert "Revoked" in routines.stop(token).log


def check_tls(routines, rabbit, authority):
    client = f"ssl_certfile={authority.client.file}&ssl_keyfile={authority.client.key}"
    trusted = f"{rabbit.tls_url}?ssl_ca_certs={authority.file}&{client}"
    second_of_two = f"amqps://localhost:{free_port()};{trusted}"
    assert "Result:" in routines.log_of(celery(), urls=urls(second_of_two))

    assert "CERTIFICATE_VERIFY_FAILED" in routines.failure_of(celery(), urls=urls(rabbit.tls_url))
    by_another_name = urls(rabbit.tls_url.replace(HOST, "localhost"))
    env = {"SSL_CERT_FILE": str(authority.file)}
    assert "Hostname mismatch" in routines.failure_of(celery(), urls=by_another_name, env=env)
