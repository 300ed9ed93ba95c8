"""A web node at its defaults, which can be killed and started again."""

import os
import signal
from contextlib import suppress
from typing import Self

import httpx
import psutil

from tests.support.cluster import Cluster
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until


class WebNode:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.port = cluster, free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.http.close()
        self.kill()

    def start(self) -> None:
        self._role = self.cluster.start("web", f"--bind={HOST}:{self.port}")
        wait_until(self._is_healthy, "the web node", timeout=60)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._role.process.pid, signal.SIGKILL)
        self._role.wait()

    def processes(self) -> list[psutil.Process]:
        master = psutil.Process(self._role.process.pid)
        return [master, *master.children()]

    def cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self.processes())

    def _is_healthy(self) -> bool:
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").is_success
        return False
