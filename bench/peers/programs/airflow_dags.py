"""Airflow's DAGs. Each run is given its command; the environment gives their sizes."""

import json
import os
import subprocess

from airflow.sdk import DAG, chain, task


@task
def shell(dag_run=None) -> None:
    subprocess.run(["/bin/sh", "-c", dag_run.conf["command"]], check=True)


for width in json.loads(os.environ["BURSTS"]):
    with DAG(f"burst-{width}"):
        for _ in range(width):
            shell()

with DAG(f"chain-{os.environ['STEPS']}"):
    chain(*(shell() for _ in range(int(os.environ["STEPS"]))))
