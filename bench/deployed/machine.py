"""An emulated machine with one CPU and no network card."""

import json
import os
import shutil
import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from bench.deployed.debian import CACHE, run
from bench.deployed.disk import DISK, ROOT

T = TypeVar("T")

MEMORY_MIB = 2560
BOOT_PINGS = 600
HOST_SECONDS = 3600  # Only for a machine that hangs: all other limits go by its own clock.
_KERNEL_FLAGS = "root=/dev/vda rw console=ttyS0 quiet mitigations=off init_on_alloc=0 panic=-1"


class Machine:
    def __init__(self, name: str) -> None:
        self._folder = CACHE / "machines" / name
        self._number = 0

    def start(self) -> None:
        """On a new copy of the disk, or else as it was kept."""
        if self._process():
            self._tell_qemu("cont")
            self._connect()
            return
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", DISK, self._folder / "disk")
        self._boot()

    def keep(self) -> None:
        self._tell_qemu("stop")
        self._hang_up()

    def cut_power(self) -> None:
        """What the machine's kernel had not written to the disk is lost."""
        if process := self._process():
            process.kill()
        self._await_exit()

    def power_cycle(self) -> None:
        self.cut_power()
        self._boot()

    def reboot(self) -> None:
        self.sh("systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1ms reboot")
        self._await_exit()
        self._boot()

    def sh(self, script: str, seconds: float = 300) -> str:
        """Run it with `bash -e`, as root. Answers its stdout and stderr."""
        status, output = self._call("shell", script, seconds)
        assert status == 0, f"status {status} of:\n{script}\n{output}"
        return str(output).strip()

    def succeeds(self, script: str) -> bool:
        return bool(self._call("shell", script, 60)[0] == 0)

    def http(
        self, method: str, url: str, headers: dict[str, str] | None = None, body: str | None = None
    ) -> tuple[int, str]:
        """From inside. The status is 0 if there was no answer."""
        status, text = self._call("http", method, url, headers or {}, body)
        return status, text

    def sleep(self, seconds: float) -> float:
        """Answers the machine's steady clock."""
        return float(self._call("sleep", seconds))

    def wait_until(self, condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
        deadline = self.sleep(0) + seconds
        while not (result := condition()):
            assert self.sleep(1) < deadline, f"waited {seconds} s for {what}"
        return result

    def once(self, name: str, step: Callable[[], object]) -> None:
        """A machine that was kept has had it."""
        if not self.succeeds(f"test -e /root/done-{name}"):
            step()
            self.sh(f"touch /root/done-{name}")

    def _boot(self) -> None:
        options = [
            ("-machine", "q35"),
            ("-accel", "tcg,tb-size=1024"),
            # Its clock follows its instructions, so timeouts and leases hold on a slow host too.
            ("-icount", "shift=0"),
            ("-rtc", "clock=vm"),
            ("-m", MEMORY_MIB),
            ("-kernel", max(ROOT.glob("boot/vmlinuz-*"))),
            ("-initrd", max(ROOT.glob("boot/initrd.img-*"))),
            ("-append", _KERNEL_FLAGS),
            ("-drive", "file=disk,if=virtio,cache=unsafe"),
            ("-device", "virtio-rng-pci"),
            ("-device", "virtio-serial-pci"),
            ("-chardev", "socket,id=checks,path=port,server=on,wait=off"),
            ("-device", "virtserialport,chardev=checks,name=checks"),
            ("-monitor", "unix:monitor,server=on,wait=off"),
            ("-serial", "file:console.log"),
            ("-display", "none"),
            ("-nic", "none"),
            ("-pidfile", "pid"),
        ]
        words = [str(word) for option in options for word in option]
        for name in ("port", "pid"):
            (self._folder / name).unlink(missing_ok=True)
        qemu = ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *words]
        self._qemu = subprocess.Popen(
            qemu, cwd=self._folder, stdin=subprocess.DEVNULL, start_new_session=True
        )
        while not (self._folder / "port").exists():
            with suppress(subprocess.TimeoutExpired):
                raise RuntimeError(f"QEMU has exited with {self._qemu.wait(0.5)}")
        self._connect()

    def _connect(self) -> None:
        self._port = socket.socket(socket.AF_UNIX)
        self._port.connect(str(self._folder / "port"))
        self._received = b""
        self._number = int.from_bytes(os.urandom(4))  # A kept machine may still owe an answer.
        for _ in range(BOOT_PINGS):  # What is sent before the machine listens may be lost.
            with suppress(TimeoutError):
                self._call("sleep", 0, host_seconds=2)
                return
        raise TimeoutError(f"The machine does not answer: see {self._folder}/console.log")

    def _call(self, name: str, *arguments: object, host_seconds: float = HOST_SECONDS) -> Any:
        self._number += 1
        self._port.settimeout(host_seconds)
        self._port.sendall(json.dumps([self._number, name, arguments]).encode() + b"\n")
        while True:
            while b"\n" not in self._received:
                if not (more := self._port.recv(2**16)):
                    raise ConnectionError(f"The machine has gone: see {self._folder}/console.log")
                self._received += more
            line, _, self._received = self._received.partition(b"\n")
            number, answer = json.loads(line)
            if number == self._number:
                return answer

    def _tell_qemu(self, command: str) -> None:
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self._folder / "monitor"))
            monitor.sendall(f"{command}\n".encode())
            said = b""
            while said.count(b"(qemu)") < 2 and (more := monitor.recv(4096)):
                said += more

    def _process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, psutil.Error):
            process = psutil.Process(int((self._folder / "pid").read_text()))
            if process.cwd() == str(self._folder):  # Else its number has passed to another.
                return process
        return None

    def _await_exit(self) -> None:
        if process := self._process():
            process.wait(HOST_SECONDS)
        self._hang_up()

    def _hang_up(self) -> None:
        self._port.close()
