"""The web role's processes: a gunicorn master and its workers."""

import logging
import resource
import threading
from collections.abc import Callable

from django import db
from django.urls import get_resolver
from django.utils.module_loading import import_string
from gunicorn.app.base import BaseApplication  # type: ignore[import-untyped]
from gunicorn.glogging import Logger  # type: ignore[import-untyped]

from tickwork.common import loading
from tickwork.core.cluster import services
from webui.server import failures
from webui.server.heartbeat import Heartbeat

DEFAULT_WORKERS = 2
GRACE = 10
# Longer than clients and load balancers keep a connection, or a request may cross its closing.
KEEP_ALIVE = 75
MAX_SOCKET_MESSAGE = 64 * 1024


class SharedLogger(Logger):  # type: ignore[misc]
    """Hands gunicorn's own lines to the role's log, so that they have its format."""

    def setup(self, cfg: object) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True
        self.error_log.setLevel(logging.NOTSET)


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, bind: str, workers: int) -> None:
        self._bind = bind
        self._workers = workers
        self._heartbeat = Heartbeat(services.default_name())
        self._stop_beating = threading.Event()
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._bind,
            "workers": self._workers,
            "worker_class": "webui.server.worker.Worker",
            "preload_app": True,
            "asgi_lifespan": "off",
            "graceful_timeout": GRACE,
            "keepalive": KEEP_ALIVE,
            "websocket_max_message_size": MAX_SOCKET_MESSAGE,
            # It has one path for each OS user, which several web nodes would fight over.
            "control_socket_disable": True,
            "loglevel": "warning",
            "logger_class": SharedLogger,
            # The master forks, so it may have neither a thread nor a connection: the workers beat.
            "pre_fork": lambda _master, _worker: db.connections.close_all(),
            "post_worker_init": lambda worker: self._start_beating(worker.serves_agents),
            "worker_exit": lambda _master, _worker: self._stop_beating.set(),
            "on_exit": lambda _master: self._heartbeat.sign_off(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        # Each agent keeps two or three connections, and the usual soft limit is 1,024.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        logging.getLogger("django.request").addFilter(failures.is_news)
        # Its traceback names a setting that Tickwork lacks. The answer names the right one.
        logging.getLogger("django.security.DisallowedHost").disabled = True
        # Or requests would stall while all that is loaded by now is searched for garbage.
        with loading.for_good():
            application = import_string("settings.asgi.application")
            get_resolver().check()  # Imports the views now, not in each worker's first request.
        return application

    def _start_beating(self, serves_agents: Callable[[float], bool]) -> None:
        arguments = self._stop_beating, serves_agents
        threading.Thread(target=self._heartbeat.run, args=arguments, daemon=True).start()
