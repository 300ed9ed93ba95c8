#!/usr/bin/env python3
"""Check the alert rules and the dashboard with a real Prometheus, against a real `tickwork up`.

It needs `promtool` and `prometheus` on the PATH, and the tests' environment.
"""

import json
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.servers import free_port  # noqa: E402
from tests.support.up import Up  # noqa: E402
from tests.support.waiting import wait_until  # noqa: E402

SHIPPED = ROOT / "deploy/prometheus"
VARIABLES = {"$job": "tickwork", "$project": ".*", "$__rate_interval": "1m"}


def promtool(*arguments: str | Path, given: str = "") -> None:
    if subprocess.run(["promtool", *arguments], input=given, text=True, check=False).returncode:
        sys.exit(f"promtool {arguments[0]} {arguments[1]} failed.")


def dashboard_queries() -> list[str]:
    text = (ROOT / "deploy/grafana/tickwork.json").read_text()
    for variable, value in VARIABLES.items():
        text = text.replace(variable, value)
    return [target["expr"] for panel in json.loads(text)["panels"] for target in panel["targets"]]


def configure(folder: Path, target: str, token: str) -> Path:
    """The shipped configuration, with this target and a quicker pace."""
    shutil.copy(SHIPPED / "rules.yml", folder)
    (folder / "tickwork.token").write_text(f"{token}\n")
    text = (SHIPPED / "prometheus.yml").read_text().replace("127.0.0.1:8000", target)
    config = folder / "prometheus.yml"
    config.write_text(text.replace("15s", "2s") + "global:\n  evaluation_interval: 2s\n")
    return config


def check_answers(address: str) -> None:
    def ask(path: str, **query: str) -> Any:
        with suppress(httpx.HTTPError):
            answer = httpx.get(f"http://{address}/api/v1/{path}", params=query)
            return answer.raise_for_status().json()["data"]
        return {}

    def has_data(query: str) -> bool:
        return any(
            each["value"][1] != "NaN" for each in ask("query", query=query).get("result", [])
        )

    queries = dashboard_queries()
    for query in queries:
        wait_until(lambda query=query: has_data(query), f"data from {query}", timeout=90)
    rules = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
    if broken := [rule["name"] for rule in rules if rule["health"] != "ok"]:
        sys.exit(f"These rules do not evaluate: {', '.join(broken)}")
    print(f"{len(queries)} queries return data, and {len(rules)} rules evaluate.")


def main() -> None:
    if not (shutil.which("promtool") and shutil.which("prometheus")):
        sys.exit("Put promtool and prometheus on the PATH. Debian's package prometheus has both.")
    promtool("check", "rules", SHIPPED / "rules.yml")
    promtool("test", "rules", SHIPPED / "rules_test.yml")
    token, address = secrets.token_urlsafe(32), f"127.0.0.1:{free_port()}"
    with (
        tempfile.TemporaryDirectory() as folder,
        Up(Path(folder), settings={"TICKWORK_METRICS_TOKEN": token}) as up,
    ):
        for name, command in (("good", "echo hello"), ("bad", "false")):
            up.start_run(name, command=command, every="1s")
        scrape = httpx.get(f"{up.url}/metrics", headers={"Authorization": f"Bearer {token}"})
        promtool("check", "metrics", given=scrape.raise_for_status().text)
        flags = [
            f"--config.file={configure(Path(folder), up.bind, token)}",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={address}",
            "--log.level=warn",
        ]
        with subprocess.Popen(["prometheus", *flags]) as prometheus:
            try:
                check_answers(address)
            finally:
                prometheus.terminate()


if __name__ == "__main__":
    main()
