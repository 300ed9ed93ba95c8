"""`tickwork doctor`."""

import os
from dataclasses import asdict
from typing import TYPE_CHECKING

from tickwork.cli.connection import JsonOption
from tickwork.cli.django_site import django_site
from tickwork.cli.errors import Failure
from tickwork.cli.terminal import coloured, harmless, print_json_list
from tickwork.client import Client, ClientError, local
from tickwork.common import data_folder

if TYPE_CHECKING:
    from tickwork.core.maintenance.diagnostics import Finding

TIMEOUT = 5


def doctor(as_json: JsonOption = False) -> None:
    """Check this installation, and say how to mend what is wrong."""
    with django_site():
        from tickwork.core.maintenance import diagnostics

        is_up_running = local.running(data_folder.path()) is not None
        findings = list(diagnostics.examine(is_up_running=is_up_running))
        findings += _check_replica(findings)
    if os.environ.get("TICKWORK_URL", "").strip():
        findings.append(_check_api())
    if as_json:
        print_json_list(map(asdict, findings))
    else:
        for each in findings:
            status = coloured(each.status) + " " * (8 - len(each.status))
            print(f"{status} {each.check:11} {harmless(each.message)}")
            if each.remedy:
                print(f"{'':21}{harmless(each.remedy)}")
    if failed := dict.fromkeys(each.check for each in findings if each.status == "failed"):
        raise Failure(f"These checks failed: {', '.join(failed)}.")


def _check_replica(so_far: list["Finding"]) -> list["Finding"]:
    from django.conf import settings

    from tickwork.core.maintenance.diagnostics import Finding
    from tickwork.core.sql.replica import Replica

    if not settings.TICKWORK_REPLICA:
        return []
    if not any(each.check == "migrations" and each.status == "ok" for each in so_far):
        return [Finding("replica", "skipped", "This needs the database's tables.")]
    replica = Replica(settings.TICKWORK_REPLICA)
    if trouble := replica.find_trouble():
        remedy = "Mend replication, or TICKWORK_REPLICA_URL. Meanwhile the primary answers."
        return [Finding("replica", "warning", f"{replica.address} {trouble}.", remedy)]
    return [Finding("replica", "ok", f"{replica.address} keeps up.")]


def _check_api() -> "Finding":
    from tickwork.core.maintenance.diagnostics import Finding

    try:
        with Client(timeout=TIMEOUT, retry_for=0) as client:
            next(client.runs(limit=1), None)
    except ClientError as error:
        remedy = "Start `tickwork web`, or correct TICKWORK_URL and TICKWORK_TOKEN."
        return Finding("api", "failed", str(error), remedy)
    return Finding("api", "ok", "TICKWORK_URL answers, and accepts the token.")
