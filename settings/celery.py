"""The Celery application of `tickwork worker`. No other role imports it."""

import os
import ssl
from urllib.parse import parse_qsl, urlsplit

from celery import Celery

QUEUE = "alerts"
DEADLINE = 2


def application(redis_url: str) -> Celery:
    # These would override the settings below, and may be left over from the user's own project.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    url = urlsplit(redis_url)
    tls = {"ssl_cert_reqs": ssl.CERT_REQUIRED, **dict(parse_qsl(url.query))}
    app = Celery("tickwork", fixups=[], set_as_current=False)
    app.conf.update(
        broker_url=url._replace(query="").geturl(),
        broker_use_ssl=tls if url.scheme == "rediss" else None,
        broker_transport_options={
            "global_keyprefix": "tickwork:celery:",
            "socket_timeout": DEADLINE,
            "socket_connect_timeout": DEADLINE,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,  # The outbox is offered again in a moment anyway.
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=True,
    )
    return app
