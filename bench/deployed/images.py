"""The `Dockerfile`'s image, and stand-ins for those that it and `compose.yaml` would pull."""

from pathlib import Path

from bench.deployed import debian
from bench.deployed.debian import CACHE, run

STAND_INS = Path(__file__).parent / "stand_ins"
DEBIAN = "docker.io/library/debian:bookworm-slim"
TICKWORK = "docker.io/library/tickwork:local"
# By their stage in stand_ins/Containerfile.
NAMES = {
    "python": "docker.io/library/python:3.11-slim-bookworm",
    "mysql": "docker.io/library/mysql:8.4",
    "redis": "docker.io/library/redis:7.2",
    "nginx": "docker.io/library/nginx:1.28",
}


def podman(*words: object) -> str:
    """With a store of its own, so that no stand-in can pass for the real image on the host."""
    return run("podman", f"--root={CACHE}/images", "--runroot=/run/tickwork-deployed", *words)


def make_stand_ins() -> str:
    def make() -> None:
        run("tar", "-cf", packed := CACHE / "minimal.tar", "-C", debian.minimal(), ".")
        podman("import", f"--change=ENV=PATH={debian.PATH}", packed, DEBIAN)
        packed.unlink()

    def build() -> None:
        for stage, name in NAMES.items():
            _build(name, f"--target={stage}", STAND_INS)

    base = debian.stage("image-of-debian", [debian.SUITE], make)
    return debian.stage("stand-ins", [base, debian.digest_of(STAND_INS)], build)


def build_and_save(checkout: Path, archive: Path) -> None:
    authorities = debian.NETWORK_FILES[-1]
    variables = [f"--env={pair}" for pair in debian.network_variables()]
    mount = f"--volume={authorities}:{authorities}:ro"
    _build(TICKWORK, f"--file={checkout}/deploy/Dockerfile", mount, *variables, checkout)
    archive.unlink(missing_ok=True)
    podman("save", "--multi-image-archive", f"--output={archive}", TICKWORK, *NAMES.values())


def _build(name: str, *words: object) -> None:
    flags = ["--isolation=chroot", "--network=host", "--pull-never", "--format=docker"]
    podman("build", *flags, f"--tag={name}", *words)
