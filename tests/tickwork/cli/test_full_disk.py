"""A data folder on a small tmpfs, which only the test's own mount namespace has."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.cluster import Role, tickwork
from tests.support.plain_http import answers
from tests.support.servers import HOST, free_port
from tests.support.up import plain_env
from tests.support.waiting import wait_until


def test_a_full_disk_is_named_and_work_goes_on_once_it_has_room(tmp_path):
    disk, bind = tmp_path / "disk", f"{HOST}:{free_port()}"
    disk.mkdir()
    env = plain_env(disk)
    script = f"""mount -t tmpfs -o size=16m tmpfs {disk} && "$@" migrate &&
        "$@" token create tests --superuser > {tmp_path}/token &&
        exec "$@" web --workers=1 --bind={bind}"""
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    web = Role([*apart, *tickwork()], env, tmp_path / "web.log")
    beside = ["nsenter", f"--target={web.process.pid}", "-U", "-m", "--preserve-credentials"]
    filler = Path(f"/proc/{web.process.pid}/root{disk}/filler")

    def save():
        headers = {"Authorization": f"Bearer {(tmp_path / 'token').read_text().strip()}"}
        url = f"http://{bind}/api/v1/projects/default/scripts/large.sh"
        return httpx.put(url, content=b"true\n" * 1_000_000, headers=headers, timeout=60)

    try:
        health = f"http://{bind}/healthz"
        wait_until(lambda: answers(health), f"the web node; see {web.log}", timeout=120)
        with suppress(OSError):
            filler.write_bytes(bytes(16 * 2**20))

        refusal = save()
        doctor = subprocess.run(
            [*beside, *tickwork("doctor", "--json")], env=env, capture_output=True, text=True
        )
        assert (refusal.status_code, "disk is full" in refusal.json()["detail"]) == (503, True)
        findings = json.loads(doctor.stdout)
        assert f"{disk}/home is full" in findings[0]["message"]
        assert "tickwork up" not in doctor.stdout

        filler.unlink()
        assert save().is_success
    finally:
        web.process.terminate()
        web.wait()
