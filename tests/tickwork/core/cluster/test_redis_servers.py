"""Redis with a replica, an ACL user and TLS."""

import re
from ipaddress import ip_network
from pathlib import Path

import pytest
import redis
from kombu.exceptions import OperationalError

from settings.celery import application
from tests.support.certificates import Authority
from tests.support.domain import define, request_run
from tests.support.receivers import Receiver
from tests.support.servers import HOST, RedisServer, free_port
from tests.support.waiting import wait_until
from tests.tickwork.core.alerts.support import add_channel
from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.cluster import notifications, redis_acl, redis_beats, redis_link
from tickwork.core.maintenance import diagnostics
from tickwork.core.models import Node
from tickwork.core.projects.rates import Limiter

SETTINGS_PAGE = Path(__file__).parents[4] / "docs" / "reference" / "settings.md"


def documented_rules():
    line = re.search(r"ACL SETUSER tickwork (.*?)\nexport", SETTINGS_PAGE.read_text(), re.DOTALL)[1]
    return line.replace("\\\n", " ").replace("'", "").split()


@pytest.fixture
def admin(redis_server):
    with redis.Redis.from_url(redis_server.url, decode_responses=True) as client:
        yield client


@pytest.fixture
def user_url(redis_server, admin, settings):
    admin.execute_command("ACL SETUSER", "tickwork", *documented_rules())
    url = f"redis://tickwork:choose-a-password@{HOST}:{redis_server.port}/1"
    settings.TICKWORK_REDIS_URL = url
    return url


@pytest.fixture
def receiver(project, settings, monkeypatch):
    settings.TICKWORK_ALERT_NETWORKS = [ip_network(HOST)]
    monkeypatch.setenv("TICKWORK_ALERT_NETWORKS", HOST)
    with Receiver() as started:
        add_channel(url=started.url)
        yield started


def test_a_cluster_with_the_documented_acl_follows_a_failover(
    user_url, admin, cluster, receiver, tmp_path, settings
):
    """There is no monitor, so only the worker can deliver an alert."""

    def check_all_use(server, alerts):
        server_id = server.info()["run_id"]
        wait_until(Node.objects.filter(redis_id=server_id).exists, "the heartbeat")
        wait_until(
            lambda: server.pubsub_numsub(notifications.CHANNEL)[0][1],
            "the listener for notifications",
        )
        wait_until(
            lambda: sum(each["cmd"] == "brpop" for each in server.client_list()) == 3,
            "both listeners for calls, and the worker",
        )

        server.config_resetstat()
        request_run(define(f"fails-{alerts}", command="exit 1", concurrency=1))
        wait_until(lambda: len(receiver.messages) == alerts, "the worker's alert")

        def has_a_notification():
            notifications.wake_triggers(notifications.Notification.CHANGE)
            return "cmdstat_publish" in server.info("commandstats")

        wait_until(has_a_notification, "a notification from this process")
        link = redis_link.RedisLink(address.url)
        assert redis_beats.read(link)
        locks = RedisLocks(link)
        locks.take([1])
        locks.give_back()
        assert Limiter(redis_link.ImpatientLink(address.url)).take(1, rate=5)
        assert {refused["object"] for refused in server.acl_log()} <= {"client|setinfo"}

    with (
        RedisServer(tmp_path / "replica") as second,
        redis.Redis.from_url(second.url, decode_responses=True) as replica,
    ):
        admin.config_set("repl-diskless-sync-delay", 0)
        replica.execute_command("ACL SETUSER", "tickwork", *documented_rules())
        replica.replicaof(HOST, admin.config_get("port")["port"])
        address = cluster.proxy(user_url)
        settings.TICKWORK_REDIS_URL = cluster.settings["TICKWORK_REDIS_URL"] = address.url
        cluster.start("worker")
        cluster.trigger()
        check_all_use(admin, alerts=1)

        # The address moves, and the connections to the old primary stay open.
        replica.replicaof("NO", "ONE")
        address.target_port = second.port
        admin.replicaof(HOST, second.port)

        check_all_use(replica, alerts=2)


def test_doctor_names_each_rule_that_is_missing(user_url, admin):
    assert diagnostics._redis([]).status == "ok"
    assert not admin.info("keyspace")

    removals = {rule: f"-{rule[1:]}" for rule in documented_rules() if rule.startswith("+")}
    removals |= {f"~{redis_acl.KEYS}": "resetkeys", f"&{notifications.CHANNEL}": "resetchannels"}
    for rule, removal in removals.items():
        admin.execute_command("ACL SETUSER", "tickwork", removal)
        finding = diagnostics._redis([])
        admin.execute_command("ACL SETUSER", "tickwork", rule)
        assert finding.status == "failed"
        if rule == "+select":
            assert "'select'" in finding.message
        else:
            assert finding.remedy == f"Run in Redis: ACL SETUSER tickwork '{rule}'"


def test_the_link_and_the_worker_check_the_certificate_and_the_name(tmp_path):
    def who_connects(url):
        is_linked = bool(redis_link.RedisLink(url).ask(redis_link.probe))
        with application(url).connection_for_write() as connection:
            try:
                connection.ensure_connection(max_retries=0)
            except OperationalError:
                return is_linked, False
        return is_linked, True

    port = free_port()
    with Authority() as authority, RedisServer(tmp_path, authority.redis_options(port)):
        trust = f"?ssl_ca_certs={authority.file}"
        assert who_connects(f"rediss://{HOST}:{port}/0{trust}") == (True, True)
        assert who_connects(f"rediss://{HOST}:{port}/0") == (False, False)
        assert who_connects(f"rediss://localhost:{port}/0{trust}") == (False, False)
