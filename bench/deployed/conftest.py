"""One machine runs at a time. The checks that share one come one after the other."""

import pytest

pytest.register_assert_rewrite("bench.deployed.api", "bench.deployed.cluster")

from bench.deployed import cluster, disk  # noqa: E402
from bench.deployed.machine import Machine  # noqa: E402

ORDER = ["manual", "cgroups", "containers", "upgrade", "image"]
JOURNAL = "journalctl --output=cat --lines=300 | grep -vE 'Request answered|Aborted' | tail -n 40"


def pytest_addoption(parser):
    parser.addoption("--keep", action="store_true", help="Pause the machines, or go on with them.")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: ORDER.index(item.path.stem.removeprefix("check_")))


class Machines:
    def __init__(self, keeps):
        self._keeps = keeps
        self._name = self.running = None

    def get(self, name):
        if name != self._name:
            self.close()
            machine = Machine(name)
            machine.start()
            self._name, self.running = name, machine
        return self.running

    def close(self):
        machine, self._name, self.running = self.running, None, None
        if machine:
            machine.keep() if self._keeps else machine.cut_power()


@pytest.fixture(scope="session")
def machines(request):
    machines = Machines(request.config.getoption("keep"))
    yield machines
    machines.close()


@pytest.fixture(scope="session")
def site(machines):
    """This checkout's cluster: see cluster.py."""
    return cluster.install(machines.get("cluster"), disk.CHECKOUT, disk.OPERATIONS)


@pytest.fixture(scope="session")
def machine(site):
    return site.machine


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    machines = item.funcargs.get("machines")
    if report.failed and machines and machines.running:
        try:
            report.sections.append(("The machine's journal", machines.running.sh(JOURNAL)))
        except OSError as error:
            report.sections.append(("The machine does not answer", str(error)))
    return report
