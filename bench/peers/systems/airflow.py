"""Airflow with the LocalExecutor, on MySQL 8.4."""

import json
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil

from bench.peers import environments
from bench.peers.api import Api
from bench.peers.job import SLOTS, Job, NoFigure, wait_for
from bench.peers.processes import PROGRAMS, Service, families
from tests.support.servers import HOST, INSTALL_LINES, DatabaseServer, free_port

USER = "bench"


class Airflow:
    name = "Airflow"

    def __init__(self, api: Api, database: DatabaseServer, services: Sequence[Service]) -> None:
        self._api, self._database, self._services = api, database, services

    def burst(self, job: Job, runs: int) -> None:
        self._trigger(f"burst-{runs}", job)

    def kicker(self, job: Job) -> Callable[[], int]:
        return lambda: self._trigger("burst-1", job)

    def chain(self, job: Job, steps: int) -> None:
        self._trigger(f"chain-{steps}", job)

    def settle(self) -> None:
        wait_for(lambda: not self.count("dag_run WHERE end_date IS NULL"), "Airflow's runs to end")
        if failures := self.count("dag_run WHERE state <> 'success'"):
            raise NoFigure(f"{failures} runs of Airflow did not succeed.")

    def processes(self) -> set[psutil.Process]:
        """The API server counts, as no task can start without it."""
        return families(service.process.pid for service in self._services)

    def count(self, rows: str) -> int:
        for service in self._services:
            service.require_alive()
        return self._database.execute(f"SELECT COUNT(*) FROM airflow.{rows}")[0][0]

    def _trigger(self, dag: str, job: Job) -> int:
        asked = time.time_ns()
        run = {"logical_date": None, "conf": {"command": job.command}}
        self._api("POST", f"/dags/{dag}/dagRuns", run)
        return asked


def require_mysql() -> None:
    server = shutil.which(os.environ.get("TICKWORK_TEST_MYSQLD", ""))
    if not server or b" Ver 8.4." not in subprocess.check_output([server, "--version"]):
        raise NoFigure(
            "Airflow needs MySQL 8.4, and TICKWORK_TEST_MYSQLD does not name its mysqld. "
            f"Leave airflow out of --systems, or install it: {INSTALL_LINES['mysql']}"
        )


@contextmanager
def running(folder: Path, bursts: Iterable[int], steps: int) -> Iterator[Airflow]:
    """A DAG's shape is fixed when it is parsed, so the sizes must be known at the start."""
    program, port = environments.prepare("airflow") / "airflow", free_port()
    widths, password = sorted({1, *bursts}), secrets.token_hex(16)
    (folder / "dags").mkdir(parents=True)
    shutil.copy(PROGRAMS / "airflow_dags.py", folder / "dags")
    (folder / "passwords.json").write_text(json.dumps({USER: password}))
    with ExitStack() as exits:
        database = exits.enter_context(DatabaseServer("mysql", folder / "mysql"))
        env = {
            "PATH": f"{program.parent}:{os.defpath}",
            "BURSTS": json.dumps(widths),
            "STEPS": str(steps),
            **_settings(folder, port, database.create_database("airflow")),
        }

        def start(*arguments: str) -> Service:
            log = folder / f"airflow-{arguments[0]}.log"
            return exits.enter_context(Service([program, *arguments], log, env))

        start("db", "migrate").await_success()
        server = start("api-server")
        services = [server, start("scheduler", "--skip-serve-logs"), start("dag-processor")]
        with closing(Api(f"{HOST}:{port}")) as anonymous:
            wait_for(lambda: server.require_alive() or anonymous.is_listening(), "Airflow's API")
            answer = anonymous("POST", "/auth/token", {"username": USER, "password": password})
        with closing(Api(f"{HOST}:{port}", "/api/v2", answer["access_token"])) as api:
            airflow = Airflow(api, database, services)
            wait_for(lambda: airflow.count("serialized_dag") > len(widths), "Airflow's DAGs")
            yield airflow


def _settings(folder: Path, port: int, database_url: str) -> dict[str, str]:
    return {
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
        "AIRFLOW__CORE__PARALLELISM": str(SLOTS),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{port}/execution/",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "passwords.json"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database_url.replace("mysql:", "mysql+mysqldb:"),
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://{HOST}:{port}",
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        # With every slot starting at once on few cores, an answer can take over the usual 5 s.
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
        # The DAGs never change, and parsing them again would take CPU from the runs.
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
