"""The machine's disk: Debian, two checkouts, and all that the manual would download."""

import asyncio
import shutil
from pathlib import Path

import rattler

from bench.deployed import debian, images, manual
from bench.deployed.debian import CACHE, run, stage, write

HERE = Path(__file__).parent
SOURCE = HERE.parents[1]
ROOT, DISK = CACHE / "root", CACHE / "disk.raw"
LAST_RELEASE = "0e0a8393c14c3dafe44c449b37af44c38f62aee5"  # 1.0.0
# In the machine.
CHECKOUT, OLD_CHECKOUT, IMAGES = "/root/checkout", "/root/last-release", "/root/images.tar"
TLS = "/path/to"  # Where the manual has the certificate.
CONSOLE = "tickwork.example.com"

OPERATIONS = SOURCE / "docs/operate/operations.md"
OLD_OPERATIONS = Path(f"{ROOT}{OLD_CHECKOUT}/docs/operations.md")
PACKAGES = """
    systemd-sysv udev dbus dbus-user-session libpam-systemd linux-image-cloud-amd64 zstd procps
    podman netavark crun uidmap slirp4netns fuse-overlayfs catatonit docker.io iptables iproute2
    python3 ca-certificates mariadb-server redis-server apparmor docker-registry rootlesskit
"""
COMPOSE = "docker-compose=2.26.1"  # Debian's is too old for compose.yaml.
_SHIPPED = """
    .dockerignore README.md pyproject.toml requirements.txt deploy monitor settings tickwork trigger
    webui
"""
_UNIT = """\
[Service]
ExecStart=/usr/bin/python3 /root/guest.py
Restart=always
TasksMax=infinity
[Install]
WantedBy=multi-user.target
"""
_SET_UP = f"""
systemctl enable checks
systemctl disable docker.service docker.socket containerd docker-registry mariadb redis-server nginx
systemctl disable $(cd /lib/systemd/system; echo podman*.service podman*.socket *.timer)
mkdir -p {TLS}; cd {TLS}
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=test \
    -addext subjectAltName=DNS:{CONSOLE} -keyout privkey.pem -out fullchain.pem
cp fullchain.pem /etc/ssl/certs/ca-certificates.crt
echo machine > /etc/hostname
echo 127.0.0.1 localhost machine {CONSOLE} db.example.com redis.example.com > /etc/hosts
: > /etc/resolv.conf
echo /dev/vda / ext4 defaults 0 1 > /etc/fstab
"""


def make() -> None:
    """Each stage is kept, and made again only if what it is made from has changed."""
    root = stage("root", [debian.SUITE], _copy_debian)
    packages = stage("packages", [root, PACKAGES], lambda: debian.install(ROOT, PACKAGES.split()))
    compose = stage("compose", [root, COMPOSE], _install_compose)
    old = stage("last-release", [root, LAST_RELEASE], _install_last_release)

    checkout = _copy_checkout()
    source = debian.digest_of(checkout)
    downloads = _downloads(OPERATIONS, "Install a cluster", "Upgrade")
    new = stage("checkout", [root, source, downloads], lambda: _download(CHECKOUT, downloads))
    archive = Path(f"{ROOT}{IMAGES}")
    inputs = [root, source, images.make_stand_ins()]
    image = stage("image", inputs, lambda: images.build_and_save(checkout, archive))

    guest = (HERE / "guest.py").read_text()
    stage("disk", [packages, compose, old, new, image, guest, _UNIT, _SET_UP], lambda: _pack(guest))


def _copy_debian() -> None:
    run("rm", "-rf", ROOT)
    run("cp", "-a", debian.minimal(), ROOT)
    write(ROOT / "etc/initramfs-tools/conf.d/quick", "MODULES=list\nCOMPRESSLEVEL=1\n")
    write(ROOT / "etc/initramfs-tools/modules", "virtio_pci\nvirtio_blk\n")


def _install_compose() -> None:
    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], [COMPOSE], virtual_packages=machine)
        await rattler.install(packages, CACHE / "conda", show_progress=False)

    asyncio.run(install())
    plugin = ROOT / "usr/local/lib/docker/cli-plugins/docker-compose"
    run("install", "-D", CACHE / "conda/bin/docker-compose", plugin)


def _install_last_release() -> None:
    run("git", "-C", SOURCE, "archive", f"--output={CACHE}/release.tar", LAST_RELEASE)
    shutil.unpack_archive(CACHE / "release.tar", f"{ROOT}{OLD_CHECKOUT}")
    _download(OLD_CHECKOUT, _downloads(OLD_OPERATIONS, "Install a cluster"))


def _copy_checkout() -> Path:
    checkout = Path(f"{ROOT}{CHECKOUT}")
    shutil.rmtree(checkout, ignore_errors=True)
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", *_SHIPPED.split()]
    for name in run("git", "-C", SOURCE, *listing).split("\0"):
        if (SOURCE / name).is_file():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SOURCE / name, checkout / name)
    return checkout


def _downloads(page: Path, *headings: str) -> list[str]:
    blocks = [block for heading in headings for block in manual.blocks(page, heading)]
    return list(dict.fromkeys(line for block in blocks for line in block.downloads))


def _download(checkout: str, lines: list[str]) -> None:
    debian.inside(ROOT, "\n".join([f"cd {checkout}", *lines, "apt-get clean"]))


def _pack(guest: str) -> None:
    write(ROOT / "root/guest.py", guest)
    write(ROOT / "etc/systemd/system/checks.service", _UNIT)
    debian.inside(ROOT, _SET_UP)
    run("rm", "-rf", DISK, CACHE / "machines")  # A kept machine builds on the last disk.
    run("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", ROOT, DISK, "10G")
