"""How soon a webhook starts its run, beside a request to the API."""

import argparse
import hmac
import json
import secrets
import statistics
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection

from bench.findings import Findings, percentile
from bench.installation import DATABASES, installation
from bench.peers.api import Api
from tests.support.cluster import Cluster
from tests.support.servers import HOST, free_port
from tests.support.waiting import wait_until

TARGET = 1.2
WARM_UP = 5
PROJECT = "/projects/default"


def signed_push(secret: str, size: int) -> tuple[bytes, dict[str, str]]:
    """As GitHub sends it: no two bodies are alike."""
    body = json.dumps({"ref": "refs/heads/main", "rest": secrets.token_hex(size // 2)}).encode()
    return body, {
        "X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex(),
        "X-GitHub-Delivery": secrets.token_hex(16),
        "X-GitHub-Event": "push",
    }


def measure(cluster: Cluster, options: argparse.Namespace) -> Findings:
    from tickwork.core.accounts import tokens

    address, secret = f"{HOST}:{free_port()}", secrets.token_hex(16)
    token = tokens.create_for_superuser("bench")
    cluster.start("web", f"--bind={address}")
    cluster.trigger()
    api = Api(address, "/api/v1", token)
    wait_until(api.is_listening, "the web node", timeout=60)
    api("PUT", f"{PROJECT}/secrets/HOOK", {"value": secret})
    hook = {"webhook": {"secret": "HOOK", "filter": {"ref": "refs/heads/main"}}}
    starts = cluster.shared / "starts"
    starts.touch()
    starts.chmod(0o666)
    api("PUT", f"{PROJECT}/tasks/job", {"command": f"date +%s.%N >> {starts}", "on": [hook]})

    def request() -> tuple[bytes, dict[str, str]]:
        """Like a delivery, it may be repeated."""
        return b"", {"Authorization": f"Bearer {token}", "Idempotency-Key": secrets.token_hex(16)}

    def start_ms(path: str, make: Callable[[], tuple[bytes, dict[str, str]]]) -> float:
        """From the request to the task's first instruction, by the task's own clock."""
        connection, (body, headers) = HTTPConnection(address), make()
        connection.connect()
        starts.write_text("")
        asked = time.time()
        connection.request("POST", path, body, headers)
        assert connection.getresponse().status in (201, 202)
        time.sleep(options.pause)  # Polling would compete with the start.
        connection.close()
        return (float(wait_until(starts.read_text, "the run to start")) - asked) * 1000

    by_api, by_hook = [], []
    for _ in range(WARM_UP + options.runs):
        by_api.append(start_ms(f"/api/v1{PROJECT}/tasks/job/runs", request))
        by_hook.append(start_ms("/hooks/default/job", lambda: signed_push(secret, options.bytes)))
    by_api, by_hook = by_api[WARM_UP:], by_hook[WARM_UP:]

    findings = Findings("Started by", "Median, ms", "p95, ms", "Times the API's")
    usual, median = statistics.median(by_api), statistics.median(by_hook)
    findings.note("A request to the API", usual, percentile(by_api, 0.95), "")
    cells = "A signed webhook", median, percentile(by_hook, 0.95), f"{median / usual:.2f}"
    findings.judge(*cells, target=str(TARGET), is_met=median <= TARGET * usual)
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="mariadb")
    parser.add_argument("--runs", type=int, default=200, help="of each kind, by turns")
    parser.add_argument("--bytes", type=int, default=8000, help="of a delivery's body")
    parser.add_argument("--pause", type=float, default=0.2, help="seconds from a run to the next")
    options = parser.parse_args()
    with installation(options.database) as cluster:
        findings = measure(cluster, options)
    print(findings)
    sys.exit(not findings.are_met)


if __name__ == "__main__":
    main()
