"""Webhooks on a real web node."""

import html
import re
import subprocess

from tests.support.domain import define
from tests.support.secrets import set_secret
from tests.webui.server.support import MIB, signed_in
from tickwork.core.models import Refusal, Run


def test_the_pages_line_works_as_pasted_and_too_large_a_body_is_listed(web):
    set_secret("HOOK", "it's $ecret")
    hook = {
        "secret": "HOOK",
        "filter": {"ref": "it's/*", "repository.private": True},
        "params": {"sha": "commits.1.id"},
    }
    define(on=[{"webhook": hook}], params={"sha": {"required": True}})
    page = web.http.get("/tasks/job", headers=signed_in()).text
    line = html.unescape(re.search(r">(curl .*?)<", page)[1])

    subprocess.run(["sh", "-c", line], env={"HOOK": "it's $ecret"}, check=True)
    answers = [web.http.post(f"/hooks/default/{n}", content=bytes(3 * MIB)) for n in ("job", "no")]

    assert Run.objects.get().params == {"sha": "example"}
    assert [(each.status_code, each.text) for each in answers] == [(413, answers[0].text)] * 2
    assert Refusal.objects.get().status == 413
